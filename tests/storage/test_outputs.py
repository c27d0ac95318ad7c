"""Lock, stage, check, publish: on a local disk, and on the kind of store that has no locks and no atomic moves."""

import shutil

import pytest

from caue_ehr.errors import CaueError
from caue_ehr.storage import locks
from caue_ehr.storage.mirrors import local_copy
from caue_ehr.storage.outputs import FileOutput, FilesOutput, FolderOutput, NewFolderOutput
from caue_ehr.storage.overlap import refuse_overlap
from caue_ehr.storage.places import ArrowPlace, LocalPlace
from caue_ehr.storage.run_manifest import CorpusRecord, RunManifest


@pytest.fixture(params=[LocalPlace, ArrowPlace])
def target(request, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.05)
    return request.param(str(tmp_path / "run"))


def fill(result, name):
    (result / "data/part").write(name.encode())
    RunManifest(name=name, corpus=CorpusRecord("", "", True), config={}, model_fingerprint=None).write(result)


def write_run(target, name, overwrite=False, then=lambda result: None):
    with FolderOutput(target, RunManifest, overwrite).staged() as result:
        fill(result, name)
        then(result)


def fail(result):
    raise OSError("disk full")


def test_a_finished_folder_is_replaced_only_on_request_and_only_by_a_whole_one(target, tmp_path):
    write_run(target, "first")
    with pytest.raises(CaueError, match="Pass --overwrite"):
        write_run(target, "second")
    with pytest.raises(OSError, match="disk full"):
        write_run(target, "second", True, fail)
    with pytest.raises(CaueError, match="data/part: missing"):
        write_run(target, "second", True, lambda result: (result / "data/part").delete())
    assert RunManifest.open(local_copy(target)).name == "first"
    write_run(target, "second", overwrite=True)
    assert (local_copy(target) / "data/part").read_text() == "second"
    assert {name.partition("/")[0] for name in LocalPlace.at(tmp_path).sizes()} == {"run"}


def test_overwrite_never_deletes_other_files(target):
    (target / "thesis.tex").write(b"mine")
    with pytest.raises(CaueError, match="Choose a new or empty folder"):
        write_run(target, "first", overwrite=True)
    assert (target / "thesis.tex").read() == b"mine"


def test_a_damaged_folder_can_be_overwritten(target):
    write_run(target, "first")
    (target / "data/part").delete()
    write_run(target, "second", overwrite=True)
    assert RunManifest.check(target).name == "second"


def test_a_second_job_is_refused_and_the_first_goes_on(target):
    def second(result):
        with pytest.raises(CaueError, match="another job is working here"):
            write_run(target, "second", overwrite=True)

    write_run(target, "first", then=second)
    assert RunManifest.check(target).name == "first"


def test_the_lock_and_the_remains_of_a_dead_job_are_taken_over(target):
    for name in ("lock", "result/stale", "scratch"):
        (target + f".partial/{name}").write(b"left")
    write_run(target, "first")
    assert sorted(target.sizes()) == ["data/part", "manifest.json"]
    assert not (target + ".partial").sizes()


def test_a_job_that_has_lost_its_lock_publishes_nothing(target):
    with pytest.raises(CaueError, match="another job"):
        write_run(target, "first", then=lambda result: (target + ".partial/lock").delete())
    assert target.is_empty()


def test_a_move_that_was_interrupted_does_not_block_the_next_job(target):
    (target / "data/part").write(b"half moved")
    (target + ".partial/publishing").write(b"")
    write_run(target, "first")
    assert RunManifest.check(target).name == "first"


def test_files_and_other_programs_folders_are_locked_too(tmp_path):
    for make in (lambda: FileOutput(tmp_path / "a", (".txt",)), lambda: NewFolderOutput(tmp_path / "b")):
        with pytest.raises(KeyError), make().staged():
            with pytest.raises(CaueError, match="another job"), make().staged():
                pass
            raise KeyError
    assert not list(tmp_path.iterdir())


def test_files_replace_their_namesakes_and_the_outdated_and_leave_the_rest(tmp_path):
    for name in ("table1.md", "table2.md", "mine.md"):
        LocalPlace.at(tmp_path / "out" / name).write(b"old")
    with FilesOutput(tmp_path / "out", outdated=r"table\d\.md").path() as folder:
        (folder / "table1.md").write_text("new")
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        "table1.md": "new",
        "mine.md": "old",
    }


@pytest.mark.parametrize(
    ("output", "source", "message"),
    [
        ("data/notes.csv", "data/notes.csv", "is also an input"),
        ("link/notes.csv", "data/../data/notes.csv", "is also an input"),
        ("data/notes.csv", "data/*.csv", "is also an input"),
        ("data/new/out", "link", "lies inside the input"),
        ("data", "link/notes.csv", "lies inside the output"),
        ("old", "old.partial/notes.csv", "lies inside the output"),
        ("s3://bucket/run", "s3a://bucket/run/corpus", "lies inside the output"),
    ],
)
def test_an_output_may_not_be_hold_or_lie_inside_an_input(tmp_path, monkeypatch, output, source, message):
    monkeypatch.chdir(tmp_path)
    for name in ("data/notes.csv", "old.partial/notes.csv"):
        LocalPlace.at(tmp_path / name).write(b"")
    (tmp_path / "link").symlink_to("data")
    with pytest.raises(CaueError, match=message):
        refuse_overlap(output, [None, source])
    refuse_overlap(f"{output.partition('/')[0]}2", [source])


@pytest.fixture
def inputs(demo_corpus, demo_run, tmp_path):
    shutil.copytree(demo_run, tmp_path / "run")
    shutil.copytree(demo_corpus, tmp_path / "corpus")
    (tmp_path / "notes.csv").write_text("patient_id,text\n1,Cough.\n")
    (tmp_path / "settings.yaml").write_text("resamples: 0\n")
    for folder in ("run", "corpus"):
        (tmp_path / folder / "mine.csv").write_text("id,name\n1,Cough\n")
    return tmp_path


REFUSED = {
    "embed --model run --input notes.csv --output notes.csv --overwrite": "is also an input",
    "embed --model run --corpus corpus --output run/embeddings.parquet --overwrite": "lies inside the input run",
    "embed --model run --input notes.csv --output v.csv": "cannot write .csv. Name a file that ends in .parquet",
    "similar --model run --query cough --exclude notes.csv --output notes.csv --overwrite": "is also an input",
    "report run --corpus corpus --output report.pdf": "cannot write .pdf",
    "report run --corpus corpus --config settings.yaml --output settings.yaml --overwrite": "is also an input",
    "build --output corpus --overwrite --set concepts.vocabulary=corpus/mine.csv": "lies inside the output",
    "build --source notes --input . --output new": "lies inside the input",
    "train --corpus corpus --output corpus/run": "lies inside the input",
    "train --corpus corpus --output run --overwrite --split run/mine.csv": "lies inside the output",
    "baseline lsa --corpus corpus --output corpus/lsa": "lies inside the input",
    "sweep --corpus corpus --output corpus/sweep": "lies inside the input",
    "tables --corpus corpus --output corpus/tables": "lies inside the input",
    "concepts export --corpus corpus --output corpus/input": "lies inside the input",
    "concepts link --model run --input notes.csv --output run/linked.txt": "lies inside the input",
    "concepts fit --vocabulary corpus --output corpus/model": "lies inside the input",
}


def test_every_command_spares_its_inputs_and_writes_only_the_format_that_a_name_says(inputs, monkeypatch):
    from click.testing import CliRunner

    from caue_ehr.cli.main import main

    monkeypatch.chdir(inputs)
    before = LocalPlace.at(inputs).sizes()
    for command, message in REFUSED.items():
        done = CliRunner().invoke(main, command.split())
        assert done.exit_code == 1 and message in done.stderr, (command, done.output, done.exception)
    assert LocalPlace.at(inputs).sizes() == before
