import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from lxml import html

from tests.support.forms import send_form
from tests.support.waiting import eventually


@pytest.fixture
def printed():
    command = [sys.executable, "-m", "ucap_portal", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        text = ""
        while "Ctrl-C" not in text and (line := demo.stdout.readline()):
            text += line
        yield text
        demo.send_signal(signal.SIGTERM)
        demo.communicate()
    assert demo.returncode == 0


@pytest.mark.full
def test_the_demo_shows_a_browser_and_prints_sign_ins_that_work(printed):
    assert "/private/staff.png, was refused by the proxy" in printed
    site, staff = re.findall(r"(http\S+)\n +email +(\S+)\n +password +(\S+)\n", printed)
    log = Path(re.search(r"\S+access.log", printed)[0])

    url, email, password = site
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as http:
        home = send_form(http, http.get(url), email=email, password=password).url
        traffic = html.fromstring(http.get(f"{home}traffic").text)
        assert len(traffic.cssselect(".chart")[0].cssselect("g:has(.series-0)")) >= 29
        result = send_form(http, http.get(f"{home}log-checks"), files={"file": log.read_bytes()}).url
        eventually(lambda: "Details differ (1)" in http.get(result).text)

    url, email, password = staff
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as http:
        asked = send_form(http, http.get(url), email=email, password=password)
        queue = send_form(http, asked, code=re.search(r"once each: (\S+)", printed)[1])
        assert queue.url == url
        assert len(html.fromstring(queue.text).cssselect(".queue tbody tr")) > 10
