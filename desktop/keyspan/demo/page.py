"""The frame around the demo provider's web pages."""

from html import escape

from starlette.responses import HTMLResponse

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
body { margin: 0; min-height: 100vh; display: grid; place-items: center; background: light-dark(#f4f1ea, #1c1b19); }
main { width: min(24rem, 80vw); padding: 2rem; border-radius: 12px; background: Canvas; box-shadow: 0 2px 12px #0002; }
header { font-weight: 600; color: light-dark(#9a4a0b, #f0a868); }
h1 { margin: .25rem 0 1.25rem; font-size: 1.35rem; line-height: 1.3; overflow-wrap: anywhere; }
select, button { font: inherit; padding: .45rem 1.1rem; border: 1px solid #8888; border-radius: 8px; }
select { display: block; width: 100%; padding-left: .6rem; }
ul { margin: -.5rem 0 1.5rem; padding-left: 1.25rem; }
code, footer { font-size: .8rem; opacity: .7; }
button { cursor: pointer; }
button[value=allow] { float: right; border-color: transparent; background: #9a4a0b; color: white; }
footer { margin-top: 1.5rem; }
"""


def page(heading: str, markup: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(
        f"""<!doctype html>
        <html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
        <title>Demo Notes</title><style>{_STYLE}</style>
        <main><header>Demo Notes</header><h1>{escape(heading)}</h1>{markup}
        <footer>This provider runs on your machine, and forgets everything when the demo ends.</footer></main>""",
        status,
        {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"},
    )
