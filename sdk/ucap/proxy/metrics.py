"""The proxy's Prometheus metrics. No label holds a site, a URL or a job."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from ucap.proxy.refusals import REASONS


class Metrics:
    def __init__(
        self, count_connections: Callable[[], float], get_lease_seconds: Callable[[], float]
    ) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        responses = Counter(
            "ucap_proxy_responses", "Responses from sites, by class of status.", ["status"], registry=registry
        )
        self._responses = {digit: responses.labels(f"{digit}xx") for digit in range(1, 6)}
        self.refusals = Counter(
            "ucap_proxy_refusals", "Requests that the proxy answered itself.", ["reason"], registry=registry
        )
        for reason in REASONS:
            self.refusals.labels(reason)
        connections = Gauge("ucap_proxy_connections", "Open connections from clients.", registry=registry)
        connections.set_function(count_connections)
        lease = Gauge("ucap_proxy_lease_seconds", "Time until the lease runs out.", registry=registry)
        lease.set_function(get_lease_seconds)

    def count_response(self, status: int) -> None:
        self._responses[min(status // 100, 5)].inc()
