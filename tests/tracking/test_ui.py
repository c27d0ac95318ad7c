"""`caue ui`, in a browser, and as the separate server that a report is sent to."""

import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.report_job import run_report
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.tracking.store import open_store

pytestmark = pytest.mark.slow
WAIT = 180_000


@pytest.fixture(scope="module")
def opened(ward_corpus, tmp_path_factory):
    """The home of one run, and the address that the command gives to the browser."""
    home = tmp_path_factory.mktemp("home")
    (browser := home / "browser").write_text(f'#!/bin/sh\necho "$1" > {home}/new && mv {home}/new {home}/opened\n')
    browser.chmod(0o700)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAUE_HOME", str(home))
        run_baseline("lsa", ward_corpus.folder, home / "lsa", BaselineConfig())
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = ["caue", "ui", "--port", str(free.getsockname()[1])]
    environment = os.environ | {"CAUE_HOME": str(home), "BROWSER": str(browser)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment, start_new_session=True
    ) as server:
        try:
            printed = server.stdout.readline().split()[-1]
            while not (home / "opened").exists():
                assert server.poll() is None
                time.sleep(0.5)
            assert (home / "opened").read_text().strip() == printed
            yield home, printed
        finally:
            os.killpg(server.pid, signal.SIGTERM)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(WAIT)
        yield page


def test_it_opens_on_the_runs_of_a_private_store(opened, page):
    home, address = opened
    assert [(home / name).stat().st_mode & 0o077 for name in ("mlflow.db", "mlflow-artifacts")] == [0, 0]
    page.goto(address)
    expect(page.get_by_role("link", name="lsa", exact=True)).to_be_visible(timeout=WAIT)


def test_a_server_shows_the_report_of_a_runs_scores_and_its_links_work(
    opened, page, ward_corpus, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server := opened[1].partition("/#")[0])
    run_id = run_baseline("lsa", ward_corpus.folder, tmp_path / "lsa", BaselineConfig()).mlflow_run_id

    def report_and_scores(config):
        run_report([tmp_path / "lsa"], None, tmp_path / "report.html", config, overwrite=True)
        with open_store() as store:
            return store.client.get_run(run_id)

    first = report_and_scores(ReportConfig(map_patients=0))
    run = report_and_scores(ReportConfig(map_patients=20, resamples=0, folds=2))
    assert run.data.metrics == first.data.metrics != {}
    page.goto(f"{server}/#/experiments/{run.info.experiment_id}/runs/{run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Cohort").click()
    expect(report.locator("#cohort h2")).to_be_in_viewport()
    expect(report.locator("#map")).to_have_count(0)  # Only the second has one.
