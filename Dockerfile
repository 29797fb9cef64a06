FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
# The build sees no .git. To name it, pass the version that `gauged --version` gives on the host.
ARG SETUPTOOLS_SCM_PRETEND_VERSION_FOR_GAUGED
RUN python -m venv /opt/gauged && /opt/gauged/bin/pip install --no-cache-dir -c requirements.lock '.[team]'

FROM python:3.12-slim
COPY --from=build /opt/gauged /opt/gauged
ENV PATH=/opt/gauged/bin:$PATH
# docker-compose.yml puts your own uid in its place.
USER nobody
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["gauged", "daemon", "--check"]
CMD ["gauged", "daemon"]
