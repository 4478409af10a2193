export interface Indexed {
  /** Its place on the running, or -1. */
  place: number;
}

/** A set whose members remember their place, which makes adding and removing far cheaper than hashing. */
export class IndexedSet<T extends Indexed> {
  readonly members: T[] = [];

  add(member: T): void {
    member.place = this.members.push(member) - 1;
  }

  delete(member: T): boolean {
    if (member.place < 0) return false;
    const last = this.members.pop()!;
    if (last !== member) this.members[(last.place = member.place)] = last;
    member.place = -1;
    return true;
  }
}
