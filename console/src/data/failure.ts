/** Failure is a reply that is not a success. */
export class Failure extends Error {
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof Failure && error.status === status

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error))

/** Returns a successful response, and throws the message of any other. */
export async function checked(response: Response): Promise<Response> {
  if (response.ok) return response
  const body: { message?: unknown } | null = await response.json().catch(() => null)
  throw new Failure(response.status, String(body?.message ?? `the server answered ${response.status}`))
}
