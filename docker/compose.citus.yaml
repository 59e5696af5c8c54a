# Keeps the records on Citus worker nodes: see docs/operators/citus.md.

x-citus: &citus
  image: citusdata/citus:13.2.0-pg15
  command:
    - postgres
    - --shared_preload_libraries=citus
    # Each of the coordinator's sessions has one on every worker node, and may prepare a transaction there.
    - --max_connections=200
    - --max_prepared_transactions=200
    # Each day of each shard is a table.
    - --max_locks_per_transaction=512
    - --shared_buffers=512MB
    - --log_error_verbosity=terse
    # Records are moved by logical replication, so that ingest goes on meanwhile.
    - --wal_level=logical
    - --max_replication_slots=32
    - --max_wal_senders=32
    # For the triggers that keep records append-only.
    - --citus.enable_unsafe_triggers=on
    # A batch that a crash caught in mid-commit is unreadable until this has run.
    - --citus.recover_2pc_interval=2s
    - --citus.node_conninfo=sslmode=require keepalives_idle=10 keepalives_interval=5 keepalives_count=4 tcp_user_timeout=30000
  environment:
    POSTGRES_USER: ucap
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    PGUSER: ucap
    # The nodes give this to each other.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}

x-worker-node: &worker-node
  <<: *citus
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local
  shm_size: 256m
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 5s
    start_period: 1m

services:
  postgresql:
    <<: *citus

  records1:
    <<: *worker-node
    volumes:
      - records1:/var/lib/postgresql/data

  records2:
    <<: *worker-node
    volumes:
      - records2:/var/lib/postgresql/data

volumes:
  records1:
  records2:
