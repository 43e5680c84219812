import json

from pbslife.collector.watcher.watch_file import FILE, LastSeen, read_watch, write_watch


def test_file_keeps_its_format(tmp_path):
    saved = {
        "since": 100,
        "surveyed_at": 200,
        "last_seen": {"1.mars": 200, "R2.mars": 195},
        "walltimes": {"1.mars": "00:01:00"},
        "server_log": [[20260301, 7]],
    }
    (tmp_path / FILE).write_text(json.dumps(saved))
    watch = read_watch(tmp_path)
    assert watch.sightings == {"1.mars": LastSeen(200, "00:01:00"), "R2.mars": LastSeen(195)}
    write_watch(tmp_path, watch)
    assert json.loads((tmp_path / FILE).read_text()) == saved
