"""The migration operation that creates a table of the record store."""

from typing import Any

from django.db import migrations


class CreateModelByDay(migrations.CreateModel):
    """Creates a table partitioned by `timestamp` on PostgreSQL. On SQLite, expiry uses an index instead."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        plain = schema_editor.sql_create_table
        partitioned = schema_editor.connection.vendor == "postgresql"
        if partitioned:
            schema_editor.sql_create_table = f'{plain} PARTITION BY RANGE ("timestamp")'
        super().database_forwards(app_label, schema_editor, from_state, to_state)
        schema_editor.sql_create_table = plain
        if not partitioned:
            table = f"{app_label}_{self.name_lower}"
            schema_editor.execute(f'CREATE INDEX {table}_by_time ON {table} ("timestamp")')
