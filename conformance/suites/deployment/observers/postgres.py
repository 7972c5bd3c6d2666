"""Reads the rows of the run's objects, over a connection that cannot write."""

import asyncio
import re
from typing import Any, LiteralString

from ....engine.check import Blocked

Row = dict[str, Any]

_PRIMARY_KEY = """
    SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
    WHERE indrelid = to_regclass(%s) AND indisprimary
"""
_SERVER = """
    SELECT current_setting('server_version') AS version, pg_postmaster_start_time() AS started,
        pg_is_in_recovery() OR EXISTS (SELECT FROM pg_subscription_rel) AS is_copy,
        ARRAY(SELECT pid FROM pg_stat_wal_receiver UNION SELECT pid FROM pg_stat_subscription ORDER BY 1)
            AS receivers
"""

# What SQLAlchemy hands to asyncpg, or keeps for itself, and libpq would refuse.
_FOR_THE_DRIVER = re.compile(
    r"(prepared_)?statement_cache_size|async_fallback|(command_)?timeout|max_cache\w+"
)
_SSL_MODES = {"true": "require", "false": "disable"}


def libpq_dsn(dsn: str) -> str:
    """Return a URL of SQLAlchemy's, such as EDITH_DATABASE_URL, as libpq takes it. Any other DSN stays."""
    if not (match := re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?(://[^?]*)\??(.*)", dsn.strip())):
        return dsn
    pairs = [pair.partition("=") for pair in match[2].split("&") if pair]
    query = "&".join(
        f"sslmode={_SSL_MODES.get(value.lower(), value)}" if name == "ssl" else f"{name}={value}"
        for name, _, value in pairs
        if not _FOR_THE_DRIVER.fullmatch(name)
    )
    return f"postgresql{match[1]}?{query}".removesuffix("?")


class Database:
    """Reads EDITH's tables. Each query has a connection of its own, so a restart does not disturb it."""

    def __init__(self, dsn: str) -> None:
        self._dsn = libpq_dsn(dsn)

    def _query(self, sql: LiteralString, values: tuple[object, ...]) -> list[Row]:
        try:
            import psycopg
            from psycopg.rows import dict_row
        except ModuleNotFoundError as error:
            raise Blocked("the observer needs hermes-testkit's extra [postgres]") from error
        try:
            connection = psycopg.connect(self._dsn, connect_timeout=10)
        except psycopg.ProgrammingError:
            raise Blocked("the DSN is not valid", "--dsn") from None  # the library's message would quote it
        except psycopg.Error as error:
            raise Blocked(f"cannot reach the database: {error}", "--dsn") from error
        with connection:
            connection.read_only = True
            try:
                connection.execute("SET LOCAL statement_timeout = '30s'")
                return connection.cursor(row_factory=dict_row).execute(sql, values).fetchall()
            except psycopg.Error as error:
                raise Blocked(f"cannot read the database: {error.diag.message_primary}", "--dsn") from error

    async def query(self, sql: LiteralString, *values: object) -> list[Row]:
        return await asyncio.to_thread(self._query, sql, values)

    async def server(self) -> Row:
        """Its `version`, when it `started`, whether it `is_copy` of another, and the processes that copy."""
        return (await self.query(_SERVER))[0]

    async def has_table(self, name: str) -> bool:
        return bool(await self.query("SELECT 1 WHERE to_regclass(%s) IS NOT NULL", name))

    async def primary_key(self, table: str) -> set[str]:
        return {row["attname"] for row in await self.query(_PRIMARY_KEY, table)}

    async def resources(self, kind: str, id: str) -> list[Row]:
        """Return an object's rows. A child's key may hold its parents' ids as well as its own."""
        sql = "SELECT * FROM resources WHERE kind = %s AND strpos(resource_id, %s) > 0"
        return await self.query(sql, kind, id)

    async def instances_named(self, name: str) -> list[Row]:
        sql = "SELECT * FROM resources WHERE kind = 'instance' AND strpos(payload::text, %s) > 0"
        return await self.query(sql, f'"{name}"')

    async def jobs(self, id: str) -> list[Row]:
        return await self.query("SELECT * FROM jobs WHERE job_id = %s", id)

    async def keys(self, key: str) -> list[Row]:
        return await self.query("SELECT * FROM idempotency_records WHERE idempotency_key = %s", key)
