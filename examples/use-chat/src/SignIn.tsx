// In your product, `token` fetches a short-lived token from your backend, and there is no form.
export const token = () => sessionStorage.getItem("token") ?? "";

export function SignIn({ then }: { then?: () => void }) {
  function signIn(form: FormData) {
    sessionStorage.setItem("token", String(form.get("token")));
    then?.();
  }

  return (
    <form action={signIn}>
      <input name="token" type="password" aria-label="Token" placeholder="runwire token me --space default" required />
      <button>Sign in</button>
    </form>
  );
}
