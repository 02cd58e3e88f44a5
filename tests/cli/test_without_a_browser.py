"""The sign-ins that open no tab, to their end, against oidc-provider."""

from joserfc import jwk

from tests.auth.test_oidc_provider import MACHINE, SECRET


def echo(keyspan):
    return keyspan.run("call", "demo", "echo", '{"message": "hi"}').stdout


def test_client_credentials_read_the_secret_from_stdin(keyspan, everythings, browser):
    keyspan.secrets.add(SECRET)
    everything = everythings(clients=[MACHINE | {"client_secret": SECRET}])
    flags = "--name", "demo", "--client-credentials", "--client-id", "mine", "--client-secret"

    keyspan.run("connect", everything.url, *flags, stdin=SECRET + "\n")

    assert (echo(keyspan), browser.tabs) == ("Echo: hi\n", [])


def test_a_private_key_alone_signs_in_with_no_user(keyspan, everythings, browser, tmp_path):
    key, pem = jwk.generate_key("EC", "P-256"), tmp_path / "key.pem"
    pem.write_bytes(key.as_pem(private=True))
    signing = {"token_endpoint_auth_method": "private_key_jwt", "jwks": {"keys": [key.as_dict(private=False)]}}
    everything = everythings(clients=[MACHINE | signing])
    command = "connect", everything.url, "--name", "demo", "--client-id", "mine", "--private-key", pem

    assert "--oauth" in keyspan.run(*command, "--device", code=2).stderr
    keyspan.run(*command)

    assert (echo(keyspan), browser.tabs) == ("Echo: hi\n", [])


def test_the_device_link_signs_in_from_another_machine(keyspan, everything, browser, terminal):
    screen = terminal("connect", everything.url, "--name", "demo", "--device")

    browser.open(screen.expect(r"(http://\S+)\nThen enter this code")[1])

    assert "Connected to demo" in screen.finish()
    assert echo(keyspan) == "Echo: hi\n"
