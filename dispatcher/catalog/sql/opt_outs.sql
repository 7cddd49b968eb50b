SELECT target, origin, since FROM opt_outs ORDER BY origin, target
