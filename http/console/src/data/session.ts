// Sign-in, and the permission checks that decide what the console shows.

import { isPlaitError, type Key, Plait } from "@plaitlog/plait";
import { clientOptions, plait } from "./api.js";

const sessionTtlSeconds = 8 * 3600;

/** Returns the session of the browser's cookie, if it is valid. */
export async function getCurrentSession(): Promise<Key | undefined> {
  try {
    return await plait.keys.me();
  } catch (error) {
    if (isPlaitError(error, "unauthorized")) return undefined;
    throw error;
  }
}

/** Exchanges a key for a session with the same rights. The key is not stored. */
export async function signIn(token: string): Promise<Key> {
  const keyClient = new Plait({ ...clientOptions, token });
  const key = await keyClient.keys.me();
  const { name, admin, write, read, erase, watch, consume, slots, monitor, all_parties } = key;
  // all_parties implies any_audience, which a cluster at feature level 1 rejects.
  const any_audience = key.any_audience && !all_parties;
  const rights = { admin, write, read, erase, watch, consume, monitor, all_parties, any_audience };
  const request = { name, ...rights, ttl_s: sessionTtlSeconds };
  // A session without slots would see only the sessions' namespace, and not its key's slots.
  const needsAllSlots = !admin && !key.session;
  try {
    await keyClient.sessions.create({ ...request, slots: slots ?? (needsAllSlots ? ["*"] : undefined) });
  } catch (error) {
    // At feature level 1 there is no such namespace.
    if (!isPlaitError(error, "upgrade_required")) throw error;
    await keyClient.sessions.create(request);
  }
  const session = await getCurrentSession();
  if (!session) throw new Error("The browser did not keep the session's cookie. Allow cookies for this site.");
  return session;
}

/** Reports whether `key` may read the cluster's status. */
export const canMonitor = (key: Key): boolean => key.admin || key.monitor;

export const canConsume = (key: Key, publicationId: string): boolean =>
  key.admin || key.consume.includes(publicationId);
