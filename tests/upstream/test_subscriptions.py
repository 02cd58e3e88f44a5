"""A modern assistant's `subscriptions/listen`."""

from keyspan.config.file import ConfigFile
from keyspan.ipc.requests import Remove, Revoke, SetRules, Status
from keyspan.model import Rule
from tests.support.assistant import MODERN, assert_works, error_of
from tests.support.server import ACKNOWLEDGED, SUBSCRIPTION_KEY, tool
from tests.support.waiting import PATIENCE, wait_until

WANTED = {"toolsListChanged": True, "resourceSubscriptions": ["note:1"]}
CHANGED = "notifications/tools/list_changed"


def subscribed(relay, server):
    assistant = relay.assistant(server, MODERN)
    listen = assistant.start("subscriptions/listen", {"notifications": WANTED})
    assistant.notified(ACKNOWLEDGED)
    return assistant, listen


def test_a_subscription_passes_through_to_its_graceful_end(relay, server):
    assistant, listen = subscribed(relay, server)
    tag = {"_meta": {SUBSCRIPTION_KEY: listen.id}}
    stream = server.stream()
    stream.notify("notifications/resources/updated", {"uri": "note:1"} | tag).event(stream.result(tag)).end()
    assert listen.result(PATIENCE)["result"] == tag
    assert [sent["params"] for sent in assistant.notifications] == [
        {"notifications": WANTED} | tag,
        {"uri": "note:1"} | tag,
    ]


def test_cancelling_a_subscription_closes_its_stream(relay, server):
    assistant, listen = subscribed(relay, server)
    assistant.cancel(listen)
    wait_until(lambda: server.stream().was_hung_up_on)


def test_a_subscription_outlives_a_restart_and_tells_what_changed_meanwhile(relay, server):
    assistant, listen = subscribed(relay, server)
    server.stop()
    server.tools.append(tool("new"))
    server.start()
    assert assistant.notified(CHANGED)[0]["params"] == {"_meta": {SUBSCRIPTION_KEY: listen.id}}
    assert len(assistant.notified(ACKNOWLEDGED)) == 1
    assert not listen.done()


def test_a_server_without_subscriptions_leaves_keyspans_own_news(relay, server):
    server.on["subscriptions/listen"] = lambda exchange: exchange.refuse(404, -32601, "Method not found")
    assistant, _ = subscribed(relay, server)
    assert assistant.notifications[0]["params"]["notifications"] == {"toolsListChanged": True}
    relay.keyspan.ask(SetRules(relay.name(server), {"work": Rule.DENY}))
    assistant.notified(CHANGED)


def test_news_from_before_the_subscription_follows_its_acknowledgement(relay, server):
    assistant = relay.assistant(server, MODERN)
    relay.keyspan.ask(SetRules(relay.name(server), {"work": Rule.DENY}))
    assert_works(assistant)
    assistant.start("subscriptions/listen", {"notifications": WANTED})
    assistant.notified(CHANGED)
    assert [sent["method"] for sent in assistant.notifications] == [ACKNOWLEDGED, CHANGED]


def test_a_refused_subscription_gets_the_servers_error(relay, server):
    server.on["subscriptions/listen"] = lambda exchange: exchange.refuse(400, -32602, "No such note")
    listen = relay.assistant(server, MODERN).start("subscriptions/listen", {"notifications": WANTED})
    assert error_of(listen) == {"code": -32602, "message": "No such note"}


def test_revoking_closes_the_stream(relay, server):
    subscribed(relay, server)
    relay.keyspan.ask(Revoke(relay.name(server)))
    wait_until(lambda: server.stream().was_hung_up_on)


def test_removing_the_connection_ends_its_subscription(relay, server):
    _, listen = subscribed(relay, server)
    relay.keyspan.ask(Remove(relay.name(server)))
    assert f"no connection named '{relay.name(server)}'" in error_of(listen)["message"]


def test_a_connection_taken_out_of_the_config_ends_its_subscription(relay, server):
    _, listen = subscribed(relay, server)
    stream = server.stream()
    ConfigFile(relay.keyspan.config).remove(relay.name(server))
    assert not relay.keyspan.ask(Status()).connections
    assert f"no connection named '{relay.name(server)}'" in error_of(listen)["message"]
    wait_until(lambda: stream.was_hung_up_on)
