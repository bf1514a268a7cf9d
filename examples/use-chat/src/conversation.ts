import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from "ai";

export async function storedMessages(agent: string, id: string): Promise<UIMessage[]> {
  const response = await fetch(`/ai-sdk/${agent}/${id}/messages`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function useConversation(agent: string, id: string, stored: UIMessage[]) {
  const chat = useChat({
    id,
    messages: stored,
    resume: true,
    transport: new DefaultChatTransport({ api: `/ai-sdk/${agent}` }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  // The stock stop() only disconnects, as a reload does.
  return { ...chat, stop: () => fetch(`/v1/runs/${id}/stop`, { method: "POST" }) };
}
