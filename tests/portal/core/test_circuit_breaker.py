import pytest

from apps.core import circuit_breaker
from apps.core.circuit_breaker import CircuitBreaker


def tripped():
    breaker = CircuitBreaker(TimeoutError, lambda: ConnectionError("not tried"))
    with pytest.raises(TimeoutError), breaker.attempt():
        raise TimeoutError
    return breaker


def test_nobody_tries_just_after_a_timeout(monkeypatch):
    monkeypatch.setattr(circuit_breaker, "PAUSE_SECONDS", 3600)
    with pytest.raises(ConnectionError, match="not tried"), tripped().attempt():
        pass


def test_one_caller_tries_again_and_its_success_lets_all_through(monkeypatch):
    monkeypatch.setattr(circuit_breaker, "PAUSE_SECONDS", 0)
    breaker = tripped()
    with breaker.attempt(), pytest.raises(ConnectionError, match="not tried"), breaker.attempt():
        pass
    with breaker.attempt(), breaker.attempt():
        pass
