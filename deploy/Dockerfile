# A Beam worker with scenesr and its assets. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t scenesr .
# Python's minor version and Beam's must be those of the machine that launches jobs.
ARG PYTHON=3.14
ARG BEAM=2.79.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS beam

FROM python:${PYTHON}-slim
ARG BEAM
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY pyproject.toml README.md /src/
COPY beam_jobs /src/beam_jobs
COPY schemas /src/schemas
COPY sr_engine /src/sr_engine
RUN pip install --no-cache-dir "apache-beam==${BEAM}" "/src[gcp,aws,heic]" && rm -r /src
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
