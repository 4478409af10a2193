import { FIELD, REPLY_BYTES, ROW } from './constants.js';

/**
 * The PL/pgSQL that returns a page of queue `q`: its `ttl_ms`, and then the messages that `query` selects as `m`, until the reply is
 * full. With `dated`, each row starts with the query's `due_at`.
 */
export const returnPage = (query: string, { dated }: { dated: boolean }): string => `DECLARE
    reply text := coalesce((SELECT ttl_ms::text FROM queues WHERE queue = q), '');
    found_rows text[];
    bytes bigint := 0;
    one record;
  BEGIN
    FOR one IN ${query} LOOP
      found_rows := found_rows || (${dated ? `one.due_at || ${FIELD} || ` : ''}pack(one.m));
      bytes := bytes + octet_length((one.m).content);
      EXIT WHEN bytes > ${REPLY_BYTES};
    END LOOP;
    RETURN array_to_string(reply || found_rows, ${ROW});
  END;`;
