import subprocess
import sys

from muster.local.log_notices import LogNotices


def test_a_full_disk_is_told_of_and_outlasted(tmp_path, pytestconfig):
    # In a namespace of its own, any user may mount a disk.
    done = subprocess.run(
        ["unshare", "-rm", sys.executable, "-m", "tests.muster.commands.full_disk", tmp_path],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_terminal_hears_of_each_trouble_and_its_end_once():
    failed = {"level": "warning", "message": "Analysis failed.", "chore": "Analysis", "failing": True}
    works = {"level": "info", "message": "Analysis works again.", "chore": "Analysis", "failing": False}
    lost = {"level": "error", "message": "Rows are lost."}
    routine = {"level": "info", "message": "Analysed."}
    news = LogNotices()
    heard = [
        news.notice_for("a", line)
        for line in (works, routine, failed, lost, failed, lost, works, works, lost)
    ]
    assert [*filter(None, heard)] == [f"a: {line['message']}" for line in (failed, lost, works, lost)]
