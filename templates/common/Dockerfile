FROM node:24-slim AS build
WORKDIR /app

COPY package.json package-lock.json ./
COPY vendor vendor
RUN npm ci
COPY tsconfig*.json ./
COPY src src
# Add --include, --external or --no-check here when pack asks for one.
RUN node_modules/.bin/mcprig pack . -o /out --with oauth,redis,telemetry,sampling
# The packages that --external names, if any.
RUN npm install --prefix /out

FROM node:24-slim
WORKDIR /app
RUN install -d -o node -g node /data
COPY --from=build /out .

# The store, and a cache that speeds up the start.
ENV MCPRIG_HOME=/data
VOLUME /data
USER node
EXPOSE 3000
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:3000/health').then((reply) => process.exit(reply.ok ? 0 : 1))"]

# It refuses to start without authentication: see README.md.
ENTRYPOINT ["node", "server.mjs", "--http", "0.0.0.0:3000"]
