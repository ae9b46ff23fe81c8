# From the repository's root:  docker build -f deploy/Dockerfile -t livebeam:0.2.0 .

# The full image has the C compiler that the kernels need.
FROM python:3.12-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/livebeam && /opt/livebeam/bin/pip install --no-cache-dir .

FROM python:3.12-slim-bookworm
COPY --from=build /opt/livebeam /opt/livebeam
RUN useradd --uid 10001 --create-home livebeam
USER 10001
ENV PATH=/opt/livebeam/bin:$PATH \
    HF_HOME=/home/livebeam/models

# The models are part of the image, so that a replica starts without a network and all are alike.
# For captions:  --build-arg MODEL="openai/whisper-base google-t5/t5-small"
ARG MODEL=google-t5/t5-small
WORKDIR /home/livebeam
COPY deploy/fetch-model.sh /usr/local/bin/
RUN for model in $MODEL; do fetch-model.sh "$model" || exit; done

# The server refuses the gRPC and HTTP addresses until it is given tokens, client certificates or
# LIVEBEAM_ALLOW_UNAUTHENTICATED=true.
ENV LIVEBEAM_MODEL=$MODEL \
    LIVEBEAM_LISTEN=0.0.0.0:50051 \
    LIVEBEAM_HTTP_LISTEN=0.0.0.0:8050 \
    LIVEBEAM_ADMIN_LISTEN=0.0.0.0:9090 \
    LIVEBEAM_LOG_FORMAT=json \
    HF_HUB_OFFLINE=1
EXPOSE 50051 8050 9090
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
ENTRYPOINT ["livebeam", "serve"]
