const HEADER_BYTES = 4;
const FIRST_BYTES = 1 << 16;

/** A list of byte strings in one buffer, so that adding one allocates nothing. */
export class Journal {
  #bytes = new Uint8Array(FIRST_BYTES);
  #headers = new DataView(this.#bytes.buffer);
  #size = 0;
  #last = 0; // where the last entry begins

  /** In bytes. */
  get size(): number {
    return this.#size;
  }

  add(entry: Uint8Array): void {
    const end = this.#size + HEADER_BYTES + entry.length;
    if (end > this.#bytes.length) {
      const grown = new Uint8Array(Math.max(end, 2 * this.#bytes.length));
      grown.set(this.#bytes);
      this.#bytes = grown;
      this.#headers = new DataView(grown.buffer);
    }
    this.#headers.setUint32(this.#size, entry.length);
    this.#bytes.set(entry, this.#size + HEADER_BYTES);
    this.#last = this.#size;
    this.#size = end;
  }

  /** Removes the entry that was just added. */
  dropLast(): void {
    this.#size = this.#last;
  }

  clear(): void {
    this.#size = 0;
  }

  *[Symbol.iterator](): Iterator<Uint8Array> {
    for (let at = 0; at < this.#size;) {
      const start = at + HEADER_BYTES;
      at = start + this.#headers.getUint32(at);
      yield this.#bytes.subarray(start, at);
    }
  }
}
