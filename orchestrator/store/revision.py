"""Which migration this release's tables are at."""

REVISION = "0003"
REVISION_QUERY = "SELECT version_num FROM alembic_version"
