"""The embedded portal, while its database cannot be written to."""

import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.processes.deployment import PATIENCE
from tests.processes.faults.outages import process_tree, running_node
from tests.support.waiting import eventually

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with running_node(tmp_path_factory.mktemp("embedded")) as node:
        yield node


def test_a_write_lock_that_is_held_too_long(node):
    (path,) = Path(node.portal.settings["UCAP_DATA_DIR"]).glob("*.sqlite3")
    with closing(sqlite3.connect(path, timeout=PATIENCE)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        node.assert_refuses_syncs(callers=4)
    node.assert_recovers()
    eventually(node.exclude(), PATIENCE, interval=0.2)


def test_a_full_disk(node):
    def limit_files(size):
        for pid in process_tree(node.process):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files(0)
    try:
        node.assert_refuses_syncs(callers=4)
        node.assert_reports_that_it_cannot_write()
    finally:
        limit_files(resource.RLIM_INFINITY)
    node.assert_recovers()
    eventually(node.exclude(), PATIENCE, interval=0.2)
