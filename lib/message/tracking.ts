import type { TrackOptions } from '../api/options.js';
import { invalid, label } from '../pipe/index.js';
import type { Extra } from './extra.js';

export const MOST_TAGS = 8;
export const KEEP_MS = 86_400_000;

/** Checks a list of tags, and returns a copy with each one once, or `undefined` for none. */
export function readTags(tags: readonly string[] | undefined): string[] | undefined {
  if (tags === undefined) return undefined;
  if (!Array.isArray(tags)) throw invalid('tags', 'an array of strings', tags);
  const distinct = [...new Set<string>(tags)];
  if (distinct.length > MOST_TAGS) throw invalid('The number of tags', `at most ${MOST_TAGS}`, distinct.length);
  for (const tag of distinct) label(tag, 'A tag');
  return distinct.length > 0 ? distinct : undefined;
}

/** What a message's options make of its record. It has no `keepMs` if it is not tracked. */
export function trackingOf({ id, tags, track }: TrackOptions & { id?: string | undefined }): Pick<Extra, 'keepMs' | 'tags'> {
  if (track === false && tags !== undefined) throw invalid('track', 'true or left out with tags, which are kept in the record', track);
  const isTracked = track ?? (id ?? tags) !== undefined;
  return {
    keepMs: isTracked ? Math.ceil((isTracked === true ? undefined : isTracked.keepMs) ?? KEEP_MS) : undefined,
    tags: readTags(tags),
  };
}
