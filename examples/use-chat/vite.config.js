// The page and the gateway share an origin, as they would behind your own proxy.
const target = process.env.GATEWAY ?? "http://127.0.0.1:7480";

export default { server: { proxy: { "/ai-sdk": { target }, "/v1": { target } } } };
