# One image for nodes, gateways and workers. docs/deploying.md says how to use it, and how it is tested.

# Any image with Python 3.11 or newer, and its venv module.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG EXTRAS=postgres,metrics
COPY . /source
RUN python -m venv /opt/runwire && /opt/runwire/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM ${BASE}
COPY --from=build /opt/runwire /opt/runwire
COPY config/container/make-keys.sh /opt/runwire/bin/
# A new volume gets the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home runwire \
    && install -d -o runwire -g runwire -m 700 /keys/node /keys/client
ENV PATH=/opt/runwire/bin:$PATH
USER 10001:10001
WORKDIR /home/runwire
CMD ["runwire", "--help"]
