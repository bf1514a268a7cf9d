# PostgreSQL, a node with its gateway, and a worker. docs/deploying.md explains it. To try it:
#
#     docker compose up --build --wait
#     docker compose exec node runwire token me    # for the console, at http://127.0.0.1:7480

name: runwire

x-runwire: &runwire
  build:
    context: .
    args:
      EXTRAS: ${EXTRAS:-postgres,metrics}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Makes the keys and the secret for tokens at the first start. They are only ever in the volumes.
  keys:
    <<: *runwire
    command: [make-keys.sh, /keys/node, /keys/client]
    network_mode: none
    volumes:
      - node-keys:/keys/node
      - client-keys:/keys/client

  # It has no password because it has no network. Only a container that mounts its socket can reach it.
  postgres:
    image: postgres:15
    network_mode: none
    environment:
      POSTGRES_USER: runwire
      POSTGRES_DB: runwire
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - database-socket:/var/run/postgresql
    healthcheck:
      # While the image makes the database, its server answers on the socket and not yet on loopback.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=runwire]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  node:
    <<: *runwire
    command: [runwire, serve]
    environment:
      RUNWIRE_CONFIG: /keys/node/node.toml
      RUNWIRE_STORE: postgresql://runwire@/runwire?host=/database-socket
      RUNWIRE_LISTEN: tcp://0.0.0.0:7420
      RUNWIRE_EVENTS: tcp://0.0.0.0:7421
      RUNWIRE_ADVERTISE: tcp://node:7420
      RUNWIRE_HTTP: 0.0.0.0:7480
    ports:
      - 127.0.0.1:7480:7480
    volumes:
      - node-keys:/keys/node:ro
      - database-socket:/database-socket
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:7480/readyz')"]
      interval: 5s
      timeout: 5s
      start_period: 60s
    depends_on:
      keys: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    stop_grace_period: 60s
    restart: unless-stopped

  worker:
    <<: *runwire
    # It lets its turns finish for --drain-s. Keep stop_grace_period at least 10 s longer.
    command: [runwire, worker, "runwire_cli.demo.scripted_agents:worker", --drain-s, "30"]
    environment:
      RUNWIRE_URL: tcp://node:7420?key=/keys/client/client.key
    volumes:
      - client-keys:/keys/client:ro
    depends_on:
      node: {condition: service_healthy}
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  database:
  database-socket:
  node-keys:
  client-keys:
