from keyspan.demo.loopback import listen


def redirect_uri_at(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/callback"


def free_redirect_uri():
    """Tests run side by side, so they cannot share the default port."""
    with listen() as listener:
        return redirect_uri_at(listener)
