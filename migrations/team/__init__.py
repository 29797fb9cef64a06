"""The team's PostgreSQL schema: numbered SQL files, applied in order by the first push."""
