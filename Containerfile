# `make image` builds this from the package in dist/. docs/containers.md says how to run it.
ARG BASE=debian:13-slim
FROM $BASE

# No engine hands a capability to a user other than root, unless the program's file permits it.
RUN --mount=type=bind,source=dist,target=/dist \
    groupadd --gid 9464 cloudidsd \
    && useradd --uid 9464 --gid cloudidsd --home-dir /var/lib/cloudidsd --shell /usr/sbin/nologin cloudidsd \
    && install --directory --owner cloudidsd --group cloudidsd --mode 2750 /var/lib/cloudidsd \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        /dist/cloudidsd_*.deb ca-certificates libcap2-bin libpcap0.8 \
    && setcap cap_net_raw=p /usr/lib/cloudidsd/bin/python3 \
    && find /usr -type f -perm /6000 -exec chmod ug-s {} + \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

USER 9464:9464
ENV STATE_DIRECTORY=/var/lib/cloudidsd XDG_CACHE_HOME=/tmp XDG_CONFIG_HOME=/tmp
VOLUME /var/lib/cloudidsd
# A warning, which exits with 1, leaves the sensor healthy.
HEALTHCHECK --interval=60s --timeout=20s --start-period=30s CMD cloudidsd status --sensor-only || [ $? = 1 ]
ENTRYPOINT ["/usr/bin/cloudidsd"]
CMD ["run"]
