import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from ucap.proxy import certificates
from ucap.proxy.certificates import Authority, AuthorityError


def test_proxies_that_start_together_make_one_private_ca(tmp_path):
    folder = tmp_path / "ca"
    with ThreadPoolExecutor(4) as pool:
        made = {authority.certificate_pem for authority in pool.map(Authority, [folder] * 4)}
    assert made == {(folder / "ca.pem").read_bytes()}
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    assert modes == {"ca": 0o700, "ca-key.pem": 0o600, "ca.pem": 0o644}
    assert b"PRIVATE" not in made.pop()


def test_a_key_that_others_can_read_or_that_is_damaged_is_refused(tmp_path):
    Authority(tmp_path)
    key = tmp_path / "ca-key.pem"
    key.chmod(0o640)
    with pytest.raises(AuthorityError, match="mode 600"):
        Authority(tmp_path)
    key.chmod(0o600)
    key.write_text("damaged")
    with pytest.raises(AuthorityError, match="not a key"):
        Authority(tmp_path)


def test_only_so_many_certificates_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "CACHED_SITES", 2)
    authority = Authority(tmp_path)
    first = authority.get_context("a.test")
    assert authority.get_context("a.test") is first
    for host in ("::1", ".".join(["b" * 60] * 4)):
        authority.get_context(host)
    assert authority.get_context("a.test") is not first
