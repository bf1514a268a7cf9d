// The page and the gateway share an origin, as they would behind your own proxy.
const target = process.env.GATEWAY ?? "http://127.0.0.1:7480";

// Vite would keep a response open after the gateway has died, and the page would notice only the silence.
const configure = (proxy) => proxy.on("proxyRes", (reply, _, response) => reply.on("error", () => response.destroy()));

export default { server: { proxy: { "/ai-sdk": { target, configure }, "/v1": { target, ws: true } } } };
