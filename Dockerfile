# docker build -t oneply .                 for the CPU
# docker build -t oneply --target gpu .    for an NVIDIA card; run it with --gpus all

FROM python:3.14-slim AS build-cpu
WORKDIR /src
COPY . .
ENV PATH=/opt/oneply/bin:$PATH PIP_CONSTRAINT=/src/requirements.lock PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/oneply && /opt/oneply/bin/pip install ".[export]"

# The two builds of ONNX Runtime own the same files, so the CPU one has to go.
FROM build-cpu AS build-gpu
# requirements.lock pins the versions.
# hadolint ignore=DL3013
RUN pip install ".[gpu]" \
    && pip uninstall --yes onnxruntime onnxruntime-gpu \
    && pip install --no-deps onnxruntime-gpu

FROM python:3.14-slim AS base
RUN useradd --uid 1000 --create-home oneply && install -d -o oneply -g oneply /data
USER 1000
# config.yaml is read from here, if there is one; games and logs go to /data/data.
WORKDIR /data
VOLUME /data
ENV PATH=/opt/oneply/bin:$PATH ONEPLY_CACHE=/data/cache
# The bot touches its heartbeat every 20 s while it is connected to Lichess.
HEALTHCHECK --interval=60s --start-period=120s \
    CMD ["sh", "-c", "test -n \"$(find /data -maxdepth 3 -name heartbeat -mmin -3)\""]
# The bot finishes its games first, so give `docker stop` time: see compose.yaml.
STOPSIGNAL SIGTERM
ENTRYPOINT ["oneply"]
CMD ["bot"]

FROM base AS gpu
COPY --from=build-gpu /opt/oneply /opt/oneply

FROM base AS cpu
COPY --from=build-cpu /opt/oneply /opt/oneply
