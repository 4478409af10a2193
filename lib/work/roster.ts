export interface Listed {
  /** Its place on the roster, or -1. */
  place: number;
}

/** A set whose members remember their place, which makes adding and removing far cheaper than hashing. */
export class Roster<T extends Listed> {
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
