# ruff: noqa: S608  (the only text put into SQL here is constant)
"""Spreads records and tombstones over the worker nodes of a Citus cluster, by request id."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.utils import timezone

from apps.core.database import append_only, locks
from apps.core.problems import Problem
from apps.records.store.days import DAY, RECORDS, TOMBSTONES, create_partitions
from apps.records.store.reindexing import uses_old_indexes

# This divides evenly among 1, 2, 3, 4, 6 or 12 nodes. A search plans its query once for each shard.
DEFAULT_SHARDS = 12
# Citus's own limit is far higher, but every shard has a table for each day.
MAX_SHARDS = 256
# No partition can be added while a table is being moved, which may take days.
_DAYS_AHEAD = 7
_MANUAL = "See docs/operators/citus.md."
_NEEDED_SETTINGS = {"wal_level": "logical", "citus.enable_unsafe_triggers": "on"}
_NODE_ADDRESS = "nodename || ':' || nodeport"
_WORKER_NODES = "pg_dist_node WHERE groupid <> 0 AND isactive AND shouldhaveshards AND noderole = 'primary'"


def distribute(shards: int | None = None) -> None:
    """Move the tables that are not yet distributed, and even out their shards. Ingest goes on meanwhile."""
    _check_cluster()
    if uses_old_indexes():
        raise Problem("A worker has yet to build the indexes that the upgrade added. Try again later.")
    with locks.lock("distribute-records", wait=False) as acquired, locks.no_lock_timeout():
        if not acquired:
            raise Problem(
                "Another command is distributing the records, or a worker is building their indexes. "
                "Try again later."
            )
        shards = _choose_shard_count(shards)
        today = timezone.now().date()
        if not _count_shards(RECORDS):
            create_partitions(RECORDS, {today + ahead * DAY for ahead in range(-1, _DAYS_AHEAD + 1)})
            _distribute_table(RECORDS, "shard_count => %s, colocate_with => 'none'", shards)
        if not _count_shards(TOMBSTONES):
            # Citus cannot move a table that has no partition.
            create_partitions(TOMBSTONES, {today})
            # With an id's record and tombstone on one node, expiry sends no rows over the network.
            _distribute_table(TOMBSTONES, "colocate_with => %s", RECORDS)
        _run("SELECT rebalance_table_shards(%s, rebalance_strategy => 'by_shard_count')", [RECORDS])
        # Redaction and expiry would not reach the copies that moving leaves behind.
        _run("CALL citus_cleanup_orphaned_resources()")


def count_shards_by_node() -> list[tuple[str, int]]:
    """Return each worker node's address, and how many shards of the records it holds."""
    shards = (
        "SELECT count(*) FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) "
        "WHERE logicalrelid = %s::regclass AND pg_dist_placement.groupid = pg_dist_node.groupid"
    )
    return _run(f"SELECT {_NODE_ADDRESS}, ({shards}) FROM {_WORKER_NODES} ORDER BY nodeid", [RECORDS])


def split_by_shard(uuids: str) -> list[str]:
    """Split an array of request ids, as text, into one for each shard. Without shards, it stays whole.

    Citus sends a query's whole array to every shard, which would then look for all the others' ids too.
    """
    if not (_has_extension() and _count_shards(RECORDS)):
        return [uuids]
    by_shard = (
        "SELECT array_agg(id)::text FROM unnest(%s::uuid[]) AS id "
        "GROUP BY get_shard_id_for_distribution_column(%s::regclass, id)"
    )
    return [part for (part,) in _run(by_shard, [uuids, RECORDS])]


def _has_extension() -> bool:
    return bool(_run("SELECT 1 FROM pg_extension WHERE extname = 'citus'"))


def _check_cluster() -> None:
    """Raise a `Problem` that says what the database lacks, before anything is changed."""
    if connection.vendor != "postgresql":
        raise Problem(f"Records can be distributed only on PostgreSQL with Citus, not on SQLite. {_MANUAL}")
    if not _has_extension():
        raise Problem(
            "This database does not have the Citus extension. Install Citus on every node, "
            f"and run CREATE EXTENSION citus. {_MANUAL}"
        )
    if not _run(f"SELECT 1 FROM {_WORKER_NODES}"):
        raise Problem(f"The cluster has no worker nodes. Add each one with citus_add_node. {_MANUAL}")
    if not _run("SELECT 1 FROM pg_dist_node WHERE groupid = 0"):
        raise Problem(
            f"The coordinator has no address. Give it one with citus_set_coordinator_host. {_MANUAL}"
        )
    # Only the later releases of PostgreSQL have this setting.
    if _run("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries' AND setting !~ 'citus'"):
        raise Problem(f"Add citus to the coordinator's setting output_plugin_libraries. {_MANUAL}")
    for name, needed in _NEEDED_SETTINGS.items():
        for node, answered, value in _run(
            f"SELECT {_NODE_ADDRESS}, success, result "
            "FROM run_command_on_all_nodes(%s) JOIN pg_dist_node USING (nodeid)",
            [f"SHOW {name}"],
        ):
            if not answered:
                raise Problem(f"The node {node} cannot be reached: {value}")
            if value != needed:
                raise Problem(f"The node {node} needs the setting {name} = {needed}. {_MANUAL}")


def _choose_shard_count(asked: int | None) -> int:
    existing = _count_shards(RECORDS)
    if asked is None:
        return existing or DEFAULT_SHARDS
    if not 1 <= asked <= MAX_SHARDS:
        raise Problem(f"Choose from 1 to {MAX_SHARDS} shards.")
    if existing and asked != existing:
        raise Problem(f"The records already have {existing} shards, and this command cannot change that.")
    return asked


def _count_shards(table: str) -> int:
    """Return 0 for a table that is not distributed, which includes one whose move was interrupted."""
    [(count,)] = _run(
        "SELECT count(*) FROM pg_dist_shard JOIN pg_dist_partition USING (logicalrelid) "
        "WHERE logicalrelid = %s::regclass AND partmethod = 'h'",
        [table],
    )
    return int(count)


def _distribute_table(table: str, options: str, value: int | str) -> None:
    append_only.install_distributed_triggers(table)
    _run(f"SELECT create_distributed_table_concurrently(%s, 'request_uuid', {options})", [table, value])


def _run(sql: str, values: Sequence[Any] = ()) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []
