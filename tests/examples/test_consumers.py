import json
import socket
import subprocess
import sys
from pathlib import Path

from pbslife.delivery.webhooks.control import send_test
from pbslife.delivery.webhooks.dispatcher import Dispatcher
from pbslife.delivery.webhooks.signing import write_new_secret
from tests.support.receiver import store_events, wait_for, webhook_config

EXAMPLES = Path(__file__).parents[2] / "examples"


def subjects(output):
    return [json.loads(line).get("subject") for line in output.splitlines()]


def test_the_store_consumer_goes_on_from_its_position(store, store_location, tmp_path):
    script = [sys.executable, EXAMPLES / "store_consumer.py"]
    command = [*script, store_location, tmp_path / "position", "--type", "queued"]
    store_events(store, 2)
    assert subjects(subprocess.check_output(command)) == ["1.mars", "2.mars"]
    store_events(store, 1, type="pbs.job.ended")
    store_events(store, 1)
    assert subjects(subprocess.check_output(command)) == ["4.mars"]


def test_the_receiver_prints_only_what_is_rightly_signed(store, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    write_new_secret(tmp_path / "other")
    url = f"http://127.0.0.1:{port}/"
    wrong = webhook_config(tmp_path, portal={"url": url, "secret_file": str(tmp_path / "other")})
    command = [
        sys.executable,
        EXAMPLES / "webhook_receiver.py",
        tmp_path / "webhook.secret",
        f"--port={port}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as receiver:
        try:
            wait_for(lambda: send_test(wrong.webhooks["portal"]).reason == "HTTP 401")
            for keys in ({}, {"batch_size": 5}):
                with Dispatcher(store, webhook_config(tmp_path, portal={"url": url, **keys})) as dispatcher:
                    store_events(store, 2)
                    dispatcher.drain()
        finally:
            receiver.terminate()
        assert subjects(receiver.stdout.read()) == ["1.mars", "2.mars", "3.mars", "4.mars"]
