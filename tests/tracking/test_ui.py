"""`caue ui`, in a browser."""

import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig


@pytest.mark.slow
def test_the_printed_address_opens_on_the_runs_of_a_private_store(ward_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CAUE_HOME", str(tmp_path))
    run_baseline("lsa", ward_corpus.folder, tmp_path / "lsa", BaselineConfig())
    assert [(tmp_path / name).stat().st_mode & 0o077 for name in ("mlflow.db", "mlflow-artifacts")] == [0, 0]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["caue", "ui", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.5)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(address, timeout=180_000)
                expect(page.get_by_role("link", name="lsa", exact=True)).to_be_visible(timeout=180_000)
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
