from keyspan.ipc.requests import Add, Diagnose, Role, SetRules, Status
from keyspan.ipc.views import Snapshot
from keyspan.model import Options, Rule


def test_a_watcher_has_the_new_snapshot_by_the_time_of_the_reply(keyspan, provider):
    control = keyspan.control(Role.TRAY)
    control.ask(Add(provider.url, Options(name="demo")))
    for rule in Rule:
        control.ask(SetRules("demo", {"*": rule}))
        assert [view.rules for view in control.received(Snapshot)[-1].connections] == [{"*": rule}]


def test_a_watcher_is_told_of_a_change_that_its_own_status_request_uncovers(keyspan, provider):
    control = keyspan.control(Role.TRAY)
    keyspan.config.write_text(f'[connections.demo]\nurl = "{provider.url}"\n')
    control.ask(Status())
    assert [view.name for view in control.received(Snapshot)[-1].connections] == ["demo"]


def test_the_doctor_notices_a_space_argument_that_no_tool_takes(keyspan, provider):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")
    [entry] = (keyspan.home / "providers").iterdir()
    entry.write_text(entry.read_text().replace("space_id", "spaceid"))
    [failure] = [check for check in keyspan.ask(Diagnose("demo")) if not check.ok]
    assert "not kept to a space. Did you mean 'space_id'?" in failure.detail
