import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import from_mapping, load_config
from caue_ehr.errors import CaueError
from caue_ehr.recipes.catalog import TrainConfig


def test_set_changes_one_key_of_a_recipe():
    config = load_config(TrainConfig, "paper-gru", ["learning_rate=2e-3", "words.size=50", "counterfactuals=no"])
    assert (config.learning_rate, config.words.size, config.counterfactuals) == (0.002, 50, False)
    assert (config.encoder, config.words.limit, config.batch_size, config.epochs) == ("gru", 15_000, 16, 15)


@pytest.mark.parametrize("text", ["007", "no", "1.50", "a: b"])
def test_set_keeps_text_as_typed(text):
    assert load_config(TrainConfig, None, [f"name={text}"]).name == text


def test_set_reads_a_list():
    assert load_config(BuildConfig, None, ["notes.categories=[Nursing, Echo]"]).notes.categories == ("Nursing", "Echo")


def test_a_file_changes_only_its_own_keys_of_a_base(tmp_path):
    (tmp_path / "c.yaml").write_bytes("\ufeffwords:\r\n  size: 8\r\nlearning_rate: 1e-5\r\n".encode())
    config = load_config(TrainConfig, str(tmp_path / "c.yaml"), base=load_config(TrainConfig, "paper-gru"))
    assert (config.words.size, config.words.limit, config.learning_rate) == (8, 15_000, 1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"words:\n  limt: 5", 'unknown key "words.limt". Did you mean "words.limit"?'),
        (b"epochs: many", "epochs: Input should be a valid integer"),
        (b"snippets:\n  dropout: 1", "snippets.dropout must be from 0 to below 1, not 1.0."),
        (b"learning_rate: .nan", "learning_rate: Input should be a finite number"),
        (b"seed: 1\nseed: 2", 'line 2: "seed" is set twice'),
        (b"seed: 1\n\tepochs: 2", "line 2: "),
        (b"- seed", 'expected lines of "key: value"'),
        (b"name: caf\xe9 au lait", "not valid YAML in UTF-8"),
        (b"name: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        (b"name: " + b"[" * 5000, "nested deeper than 20 levels"),
        (b"a: &a [1]\nb: [*a, *a]", "aliases"),
        (b"#" * 1_000_001, "larger than 1,000,000 bytes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "c.yaml").write_bytes(content)
    with pytest.raises(CaueError) as error:
        load_config(TrainConfig, str(tmp_path / "c.yaml"))
    assert str(error.value).startswith(f"{tmp_path / 'c.yaml'}: ")
    assert message in str(error.value)


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(CaueError, match=r"The recipes are .*paper-bert, paper-gru"):
        load_config(TrainConfig, "paper")


def test_stored_settings_with_an_encoding_in_a_section_still_open():
    stored = {"split": {"file": "split.csv", "encoding": "cp1252"}}
    assert from_mapping(TrainConfig, stored, "config.yaml").encoding == "cp1252"
    stored = {"encoding": "utf-8", "concepts": {"encoding": "cp1252"}}
    assert from_mapping(BuildConfig, stored, "manifest.json") == BuildConfig()
