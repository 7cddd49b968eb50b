# Builds the centre's image, or a smaller image for workers if KIND is `worker`. Run this at the top of the checkout:
# docker build -f deploy/image/Dockerfile --build-arg KIND=worker -t muster-worker .
FROM python:3.13-slim-trixie AS base

FROM base AS build
ARG KIND=centre
WORKDIR /source
COPY requirements.txt .
RUN pip install --no-cache-dir -c requirements.txt uv
COPY . .
RUN uv venv /opt/muster
# A worker gets the light install. The centre gets the full one, but without the embedded database, because a
# deployment has a ClickHouse server.
RUN echo chdb-core | uv pip install --python /opt/muster -c requirements.txt --excludes - "$([ $KIND = worker ] && echo ./light || echo .)"
RUN python -m compileall -q /opt/muster/lib

FROM base
RUN useradd --uid 10001 --home-dir /var/lib/muster muster \
    && install -d -o muster -g muster /var/lib/muster /srv/export
COPY --from=build /opt/muster /opt/muster
ENV PATH=/opt/muster/bin:$PATH
ENV MUSTER_HOME=/var/lib/muster
ENV MUSTER_METRICS_HOST=0.0.0.0
ENV MUSTER_METRICS_PORT=9100
USER 10001:10001
WORKDIR /var/lib/muster
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9100); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["muster"]
CMD ["--version"]
