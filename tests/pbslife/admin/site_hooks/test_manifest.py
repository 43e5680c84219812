import pytest

HEAD = '[hooks.cap]\nscript = "cap.py"\n'
CAP = HEAD + 'events = ["queuejob"]\n'


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "has no [hooks.NAME]"),
        ('library = "lib"', "has no [hooks.NAME]"),
        (CAP + 'library = ""', "[hooks.cap]: library is empty"),
        (CAP + "order = 1000", "[hooks.cap]: order must be below 1000"),
        (CAP + "order = \n", "(at line 4, column 9)"),
        (CAP + "oder = 3", "[hooks.cap]: oder is not a setting; choose from script, events, order"),
        (CAP.replace("hooks", "hook"), ": hook is not a setting; choose from hooks, library"),
        (CAP + "order = 1001", "[hooks.cap]: order must be from 1 to 1000"),
        (CAP + 'alarm = "30"', "[hooks.cap]: alarm must be a whole number"),
        (HEAD, "[hooks.cap]: it needs events"),
        ('[hooks.cap]\nevents = ["queuejob"]', "[hooks.cap]: it needs a script"),
        (
            HEAD + 'events = ["queue_job"]',
            "events has 'queue_job', which PBS does not know; did you mean queuejob",
        ),
        (CAP + "freq = 5", "[hooks.cap]: freq needs one of the events periodic, exechost_periodic"),
        (CAP + 'fail_action = "offline_vnodes"', "fail_action offline_vnodes needs one of the events"),
        (CAP + 'user = "pbsuser"', "user pbsuser needs one of the events"),
        (CAP.replace("cap.py", "cop.py"), "[hooks.cap]: script names {}/cop.py, which cannot be read"),
        (CAP + 'config = "bad.json"', "config names {}/bad.json, which is not JSON: "),
        (CAP + 'library = "none"', "library names {}/none, which is neither a Python module nor a folder"),
        (
            CAP + 'library = "lib"',
            "library has {}/lib/json.py, which would hide the server's own module json",
        ),
        (CAP.replace("hooks.cap", "hooks.pbslife_queuejob"), "[hooks]: pbslife_queuejob must be a name of"),
        (CAP.replace("hooks.cap", 'hooks."a b"'), "[hooks]: a b must be a name of"),
        (CAP.replace(".cap", ""), "[hooks]: script belongs in a hook's own table"),
        (CAP.replace("cap.py", "huge.py"), "huge.py has over 2 MB"),
    ],
)
def test_a_mistake_is_told_with_its_place(repository, text, told):
    for name, content in {
        "cap.py": "pass",
        "bad.json": "{",
        "lib/json.py": "",
        "huge.py": "#" * 2**21,
    }.items():
        repository.write(name, content)
    repository.manifest.write_text(text)
    reply = repository.plan()
    assert (reply.returncode, reply.stdout) == (2, "")
    assert reply.stderr.startswith(f"pbslife: {repository.folder}/")
    assert told.format(repository.folder) in reply.stderr


def test_files_as_windows_saves_them_work(repository):
    repository.write("cap.json", '{"no": "nej då"}')
    body = "import json\ne.reject(ascii(json.load(open(pbs.hook_config_filename, encoding='utf-8'))['no']))"
    repository.hook("cap", body, config="cap.json")
    for path in repository.folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    repository.apply()
    assert repository.refusal() == ascii("nej då")
    repository.manifest.write_text(CAP, encoding="utf-16")
    assert "save it as UTF-8" in repository.plan().stderr
