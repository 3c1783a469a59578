/** A condition variable. A waiter must recheck its predicate after each wake-up. */
export class Condition {
  #nextNotification: PromiseWithResolvers<void> | undefined;

  wait(): Promise<void> {
    return (this.#nextNotification ??= Promise.withResolvers()).promise;
  }

  notifyAll(): void {
    this.#nextNotification?.resolve();
    this.#nextNotification = undefined;
  }
}
