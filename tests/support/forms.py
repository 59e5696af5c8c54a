"""Submits forms to a portal in another process."""

from lxml import html


def send_form(http, page, files=None, **values):
    """Submit the one form of a page that `http` fetched, with these fields changed."""
    [form] = html.fromstring(page.text).cssselect("main form")
    return http.post(str(page.url), data=dict(form.form_values()) | values, files=files)
