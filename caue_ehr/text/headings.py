"""How hospitals spell the headings of a note's sections. The patterns are those of `phrases.spelled_out`."""

HISTORY = "{history|histories|hx}"
HEADINGS = {
    "chief_complaint": "{chief|presenting|present|main} {complaint|complaints|concern|problem|problems}|cc|reason"
    "|reasons|indication|indications|referring diagnosis",
    "present_illness": f"{HISTORY} of {{the|}} {{present|presenting|current}} {{illness|complaint|problem|condition}}"
    "|hpi|hpc|hopi|present illness|subjective|history|hx|interval events|overnight events|identifying data",
    "past_history": f"{{past|previous|prior|medical|surgical|personal|psychiatric|oncologic|obstetric}} {HISTORY}"
    f"|{{gynecologic|ob/gyn|obgyn|ob|gyn|ocular|cardiac|birth|med|surg}} {HISTORY}|comorbidities"
    "|{past|previous|prior} {medical|surgical|psychiatric|surgeries|surgery|operations|illnesses|procedures}"
    "|pmh|pmhx|psh|pshx|mhx|medhx|surghx|phx|surgeries|illnesses|hospitalizations|childhood illnesses",
    "family_history": f"{{family|fam|familial}} {{medical|psychiatric|cancer|health|}} {HISTORY}|fh|fhx|fmh|fmhx|famhx"
    "|family {/|and|&|,}|fam {/|&}",
    "social_history": f"{{social|soc|work|occupational|legal|military|psychosocial|sexual|travel}} {HISTORY}|sh|shx"
    f"|{{smoking|tobacco|alcohol|substance abuse|substance use}} {HISTORY}|family social {HISTORY}"
    "|sochx|social|habits|occupation|pfsh|personal {and|,|&} {family|social}",
    "allergies": "{drug|medication|food|known|} {allergies|allergy}|adverse {drug|} reactions|intolerances|allg"
    "|adr|adrs|allergen|allergens",
    "medications": f"medications|medication|medicines|meds|prescriptions|rx|{{medication|drug}} {HISTORY}",
    "review_of_systems": "review of {systems|symptoms}|ros|{system|systems} review"
    "|{allergy|allergic|allergies} {/|and} {immunologic|immunology|immune|immunological}",
    "examination": "{physical|} {exam|examination}|pe|pex|physical findings|objective|vital signs|vitals|o/e"
    "|mental status {exam|examination}|mse",
    "results": "results|labs|lab|laboratory|imaging|studies|microbiology|pathology|findings|radiology|investigations"
    "|diagnostics|diagnostic {data|tests|testing}|interpretation|comparison|comparisons",
    "procedures": "procedure|procedures|operation|operations|operative {note|report|technique|course}|technique"
    "|major surgical or invasive procedure|anesthesia|complication|complications|specimen|specimens|drains"
    "|{estimated|} blood loss|ebl|consent",
    "hospital_course": "course",
    "assessment": "assessment|a/p|a&p|impression|impressions|plan|plans|recommendation|recommendations|conclusion"
    "|conclusions|medical decision making|mdm|discussion|opinion|formulation|prognosis|active issues",
    "diagnoses": "diagnosis|diagnoses|dx|problems|problem list",
    "discharge_medications": "discharge {medications|medication|meds|prescriptions}"
    "|{medications|medication|meds} {on|at|upon} discharge",
    "discharge_condition": "condition|disposition|discharge status",
    "instructions": "instructions|{return|discharge} precautions|warning signs|danger signs|patient education"
    "|follow-up|follow up|followup|aftercare",
}
FILLERS = (
    "and & / , ( ) - of the this for on at in to upon s brief current pertinent relevant significant other additional "
    "prior initial final primary principal secondary associated admission admitting discharge transfer home outpatient "
    "inpatient hospital ed er emergency department icu clinical patient past preoperative postoperative preop postop "
    "pre post op operative intraoperative preprocedure postprocedure gross major diagnostic surgical medical "
    "treatment care description details detail title name type summary performed done prescribed reviewed list data "
    "values tests note visit consultation consult referral surgery study informed active removed general "
    "| reaction reactions severity"
)
"""Words that may stand in a heading without changing its section, as in "Brief summary of hospital course"."""
ALSO_A_PROBLEM = "pe"
"""Among the problems of an assessment, "PE:" opens a line about a pulmonary embolism."""
PROBLEM_LISTS = ("assessment", "hospital_course", "diagnoses")
RELATIVES = (
    "mother father mom mum dad parent parents brother brothers sister sisters sibling siblings son sons daughter "
    "daughters aunt aunts uncle uncles cousin cousins niece nieces nephew nephews grandmother grandmothers grandfather "
    "grandfathers grandma grandpa grandparent grandparents grandson granddaughter grandchild grandchildren relatives "
    "mgm mgf pgm pgf"
)
