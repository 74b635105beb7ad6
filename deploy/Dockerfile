# From the checkout's root: docker build -f deploy/Dockerfile -t hetd .
FROM debian:12 AS build
COPY . /hetd
RUN /hetd/dev package

FROM debian:12-slim
RUN --mount=from=build,source=/hetd/build,target=/build \
    apt-get update \
    && useradd --system --uid 7443 --user-group --home-dir /var/lib/hetd hetd \
    && apt-get install --yes --no-install-recommends /build/hetd_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o hetd -g hetd /run/hetd
# NVIDIA's container runtime brings the driver. Add NVRTC, cuBLAS and cuSOLVER for the CUDA back end.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 7443
VOLUME ["/var/lib/hetd", "/run/hetd"]
HEALTHCHECK CMD ["het", "devices"]
ENTRYPOINT ["hetd", "--config", "/etc/hetd/hetd.toml"]
