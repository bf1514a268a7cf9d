"""The Vercel AI SDK's UI message stream, which `useChat` reads."""
