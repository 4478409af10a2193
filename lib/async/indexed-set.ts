export interface Indexed {
  /** Its index in the set, or -1 when it is not in it. */
  setIndex: number;
}

/** A set whose members remember their index, which makes adding and removing far cheaper than hashing. */
export class IndexedSet<T extends Indexed> {
  readonly members: T[] = [];

  add(member: T): void {
    member.setIndex = this.members.push(member) - 1;
  }

  delete(member: T): boolean {
    if (member.setIndex < 0) return false;
    const last = this.members.pop()!;
    if (last !== member) this.members[(last.setIndex = member.setIndex)] = last;
    member.setIndex = -1;
    return true;
  }
}
