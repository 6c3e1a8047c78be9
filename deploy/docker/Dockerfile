# From the repository's root: docker build -f deploy/docker/Dockerfile -t troupe .
FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
RUN cmake --preset release -DTROUPE_BUILD_TESTS=OFF \
 && cmake --build --preset release --target troupe \
 && deploy/docker/runtime-packages build/release/bin/troupe > /packages

FROM debian:12-slim
COPY --from=build /packages /tmp/packages
# curl is for health checks.
RUN apt-get update \
 && xargs -a /tmp/packages apt-get install -y --no-install-recommends curl \
 && rm -rf /var/lib/apt/lists/* /tmp/packages \
 && useradd --uid 10001 --user-group --no-create-home troupe \
 && install -d -o troupe -g troupe /var/lib/troupe /etc/troupe/tls
COPY --from=build /src/build/release/bin/troupe /usr/local/bin/troupe
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/troupe
EXPOSE 2551 8551
ENTRYPOINT ["troupe"]
CMD ["node", "/etc/troupe/node.yaml"]
