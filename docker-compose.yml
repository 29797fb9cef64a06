# The daemon in a container, and with `--profile team` a PostgreSQL. See docs/reference/containers.md.
name: gauged

services:
  daemon:
    build: .
    # Every address inside the container, of which only loopback is published below.
    command: [gauged, daemon, --metrics-port, "9464", --metrics-host, 0.0.0.0]
    user: "${GAUGED_USER:?set it to your uid and gid, as docs/reference/containers.md shows}"
    environment:
      HOME: ${HOME}
      TZ: ${TZ:-UTC}
      CLAUDE_CONFIG_DIR: &claude ${CLAUDE_CONFIG_DIR:-${HOME}/.claude}
      GAUGED_HOME: &data ${GAUGED_HOME:-${XDG_DATA_HOME:-${HOME}/.local/share}/gauged}
    # The same paths inside as outside, because hooks and transcripts name them.
    volumes:
      - type: bind
        source: *claude
        target: *claude
        read_only: true
        bind: { create_host_path: false }
      - type: bind
        source: &code "${GAUGED_CODE:?set it to the folder that holds your repositories}"
        target: *code
        read_only: true
        bind: { create_host_path: false }
      - type: bind
        source: *data
        target: *data
        bind: { create_host_path: false }
    ports: ["127.0.0.1:${GAUGED_METRICS_PORT:-9464}:9464"]
    healthcheck:
      test: [CMD, gauged, daemon, --check]
      interval: 30s
      timeout: 10s
      start_period: 30s
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  postgres:
    profiles: [team]
    image: postgres:17
    environment:
      POSTGRES_USER: gauged
      POSTGRES_DB: gauged
      # There is no default: left empty, the image refuses to create the database. Marking it
      # required would make Compose demand it of those who run the daemon alone.
      POSTGRES_PASSWORD: ${GAUGED_TEAM_PASSWORD:-}
    volumes: ["team:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:${GAUGED_TEAM_PORT:-5432}:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=gauged]
      interval: 10s
      timeout: 5s
    restart: unless-stopped

volumes:
  team:
