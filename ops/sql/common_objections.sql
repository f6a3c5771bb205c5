-- What do critics hold against plans most often?
SELECT lens, issue, count(*) AS times
FROM analytics.critiques, unnest(issues) AS issue
WHERE verdict = 'revise' AND NOT reused
GROUP BY lens, issue
ORDER BY times DESC, lens, issue
LIMIT 20;
