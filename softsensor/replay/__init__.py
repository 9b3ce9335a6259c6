"""The engine, driven by history files, and the scoring of what it estimated.

Running a replay:
    backtest            a whole replay, from the files to its outputs
    selection           the period that --from, --until and --exclude leave
    driver              feeds the engine as the daemon would have
    parallel            replays in processes of their own
    progress            the progress bar
    output              the predictions file
    summary, report     what is printed at the end, and the HTML report

Scoring, most of which `review` shares:
    rivals              the simple methods that a sensor has to beat
    appraisal           the sensor's errors beside theirs
    qualities           which of the estimates were marked good
    verdict             the conclusion, in words
    excursions          off-spec labs that were caught or missed
    feedback            inputs that somebody moves in answer to the labs

Other commands that read history:
    comparison          `compare`: which of two configs did better
    comparison_summary  what `compare` prints
    backfill            `backfill`: history that is ready to be merged into the record
    proposal/           `init`: a first choice of sensors and inputs
"""
