import { cancelIsCertain } from './cancels.js';
import { debouncedCallsJoin, debouncedRunAlone, debounceWaits, lastCallIsHandled } from './debounce.js';
import { demandEndsAtZero, demandShowsWork, untilEmptyLeavesNothing, untilEmptyStops } from './demand.js';
import { noCallerHangs, noEntryIsLeft, queuesEmpty, recordsEnd } from './endings.js';
import { onlyExpectedErrors } from './errors.js';
import { eventsArriveOnce } from './events.js';
import { findAgreesWithStatus, logsAreWhole } from './history.js';
import { oneHolder } from './holders.js';
import { oneMessagePerId } from './ids.js';
import type { Invariant } from './invariant.js';
import { flushedKeyStaysEmpty, keyConcurrency, keyOrder, keyRate, pausedKeyWaits } from './keys.js';
import { concurrencyLimit, rateLimit } from './limits.js';
import { failuresAreLogged } from './logger.js';
import { higherGoesFirst, priorityIsKept } from './priorities.js';
import { finalStaysFinal, trueResults } from './records.js';
import { redriveStartsAgain, sameOutcomes, savedStepsStay } from './replay.js';
import { noOverlap, noTickIsMissed } from './schedules.js';
import { nothingIsLost, refusedNeverArrives, storedOnce } from './sends.js';
import { oneOutcomePerStep } from './steps.js';
import { nothingIsEarly } from './timing.js';
import { noStepAfterCancel, stepsAreUndone } from './undoing.js';

export const INVARIANTS = {
  oneHolder,
  keyOrder,
  keyConcurrency,
  keyRate,
  pausedKeyWaits,
  flushedKeyStaysEmpty,
  priorityIsKept,
  higherGoesFirst,
  debouncedRunAlone,
  debouncedCallsJoin,
  debounceWaits,
  lastCallIsHandled,
  concurrencyLimit,
  rateLimit,
  noOverlap,
  noTickIsMissed,
  oneOutcomePerStep,
  sameOutcomes,
  savedStepsStay,
  redriveStartsAgain,
  eventsArriveOnce,
  stepsAreUndone,
  noStepAfterCancel,
  oneMessagePerId,
  finalStaysFinal,
  trueResults,
  cancelIsCertain,
  nothingIsEarly,
  storedOnce,
  nothingIsLost,
  refusedNeverArrives,
  onlyExpectedErrors,
  noCallerHangs,
  queuesEmpty,
  recordsEnd,
  findAgreesWithStatus,
  logsAreWhole,
  failuresAreLogged,
  demandShowsWork,
  demandEndsAtZero,
  untilEmptyLeavesNothing,
  untilEmptyStops,
  noEntryIsLeft,
} satisfies Record<string, Invariant>;
