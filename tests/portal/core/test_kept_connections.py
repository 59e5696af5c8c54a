"""A connection that is kept between calls is replaced when it is lost."""

import pytest
import redis
from django.conf import settings
from django.db import connection

from tests.portal import world
from tests.support.clients import ok
from tests.support.services import ON_POSTGRESQL

pytestmark = pytest.mark.skipif(not ON_POSTGRESQL, reason="The embedded portal has no such connections.")


def test_a_call_just_after_the_database_hung_up_is_answered(owner):
    ok(owner.get("/requests"))
    backend = connection.connection.info.backend_pid
    world.run_in_another_thread(
        lambda: connection.cursor().execute("SELECT pg_terminate_backend(%s, 5000)", [backend])
    )
    ok(owner.get("/requests"))
    assert connection.connection.info.backend_pid != backend


def test_calls_are_still_counted_after_redis_forgot_its_script_and_hung_up(owner):
    def remaining():
        return int(owner.get("/requests").headers["RateLimit"].split(";")[1].removeprefix("r="))

    before = remaining()
    with redis.Redis.from_url(settings.UCAP_REDIS_URL) as server:
        server.script_flush()
        assert remaining() == before - 1
        for client in server.client_list():
            if client["cmd"] == "evalsha":
                server.client_kill_filter(_id=client["id"])
    assert [remaining(), remaining()] == [before - 2, before - 3]
