# Sentence patterns. {a|b} is a choice; {slot} is a list below, or of the condition that the sentence is about.
# A slot that ends in 2 never repeats the word of the same slot without it.
slots:
  when: on arrival|overnight|this morning|on the second day|later that evening|over the weekend|on rounds|after transfer|in the emergency department|on the floor|that afternoon|shortly after admission|by midweek|on reassessment|during the night shift|at the outside hospital
  since: for two days|for about a week|since yesterday|for several months|since the last visit|on and off for years|since the morning|for a few hours|over the past month|since a recent trip|for three nights|since the holidays
  degree: mild|moderate|severe|intermittent|worsening|persistent|new|recurrent|progressive|occasional|marked|slight
  team: the primary team|the consultant|the attending|the night team|the covering resident|the specialist|the intensive care team|the outpatient physician|the fellow|the hospitalist
  relative: mother|father|sister|brother|aunt|uncle|grandmother|grandfather|daughter|son
  witness: a neighbor|the family|a home aide|the spouse|a friend|the paramedics|a coworker|the facility staff
  result: with good effect|with little change|with gradual improvement|without complication|with partial relief|and this was well tolerated|with a slow response|with no further events|as a precaution|pending further results
  route: PO|IV|by mouth|orally|as directed
  often: daily|twice daily|BID|TID|at bedtime|every morning|q8h|as needed|with meals|every other day
  dose: 2.5|5|10|12.5|20|25|40|50|81|100|250|500
  trend: improved|resolved|persisted|worsened|stabilized|fluctuated|eased|recurred
  job: teacher|machinist|nurse|accountant|farmer|bus driver|cook|engineer|cashier|carpenter|librarian|painter|electrician|clerk
  home: alone|with a spouse|with family|in assisted living|with a roommate|in a shelter|with an adult child|in senior housing
  habit: never smoked|quit smoking years ago|smokes half a pack daily|drinks wine on weekends|denies tobacco or alcohol|rarely drinks|chews tobacco|walks daily
  allergen: penicillin|sulfa|codeine|latex|iodinated contrast|shellfish|erythromycin|adhesive tape
  lab: sodium|potassium|creatinine|glucose|hemoglobin|platelets|WBC|BUN|magnesium|albumin|lactate|INR|calcium|bicarbonate|bilirubin|chloride
  normal: lungs are clear|the abdomen is soft|heart sounds are regular|extremities are warm|pupils are reactive|the neck is supple|skin is intact|pulses are palpable|strength is symmetric|mucous membranes are moist|bowel sounds are present|the oropharynx is clear
  grave: hypotension|lethargy|a rising lactate|poor urine output|mottled skin|escalating oxygen needs|a new pressor requirement|unresponsiveness|labored breathing|worsening acidosis
  well: steady vital signs|a good appetite|clear mentation|adequate urine output|comfortable breathing|controlled pain|independent transfers|restful sleep|normal saturations|a bright mood
  barrier: missed doses|no transportation|limited support at home|frailty|poor health literacy|unstable housing|frequent emergency visits|trouble affording medications
  support: a reliable caregiver|a filled pill organizer|steady gait|good insight|a scheduled ride|an engaged family|regular exercise|stable housing
  date: "[**2151-7-16**]|[**2134-11-2**]|[**3-14**]|[**2188-1-29**]|[**12-5**]|[**Month (only) 205**]|[**2109-6-30**]"
  doctor: "[**Last Name (NamePattern1) 123**]|[**Last Name (STitle) 4471**]|[**First Name8 (NamePattern2) **] [**Name (NI) 902**]"
  hospital: "[**Hospital1 18**]|[**Hospital3 2568**]|[**Location (un) 86**]"
sentences:
  opening:
    - "{He} is a {age}{ year old| yo|-year-old} {man} who {presents with|was brought in with|was referred for|comes in with} {degree} {symptom} and {symptom2} {since}."
    - "{age} {year old|y/o} {man} {admitted with|evaluated for|transferred with} {degree} {symptom} {since}, {concerning for|suggestive of|attributed to} {name}."
  history:
    - "{He} {reports|describes|endorses|complains of|has noticed} {degree} {symptom} {since}, {along with|followed by|as well as|and more recently} {symptom2}."
    - "{According to|Per|As told by} {witness}, {he} {has had|developed|was troubled by} {degree} {symptom} {since}."
    - "{He} was {seen|evaluated|examined} {at|near} {hospital} on {date} for {degree} {symptom}, where {team} {noted|found|documented} {finding}."
    - "{He} {tried|took|was given|ran out of} {drug} {at home|last week|before arrival|from a clinic}, and the {symptom} {trend} {when}."
    - "{He} {said|stated|recalled} {when} that the {symptom} felt \"{different|worse|the same|frightening|strange}\" {since}."
  denial:
    - "{He} {denies|does not report|has had no} {symptom} or {symptom2} {since}."
    - "{There was no evidence of|Workup was negative for|There were no signs of} {name} {when}, {per|according to} {team}."
    - "{Name} was {considered|suspected|entertained} by {team} {when} but {ruled out|felt unlikely|not confirmed}."
  past:
    - "{Name}, {diagnosed|noted|known} {in childhood|years ago|last year|in middle age|recently}, {on|managed with|controlled on|previously on} {drug}"
    - "{History of|Known|Longstanding|H/o} {name} with {degree} {symptom}, {followed by|known to|reviewed by} {team}"
  family:
    - "{His} {relative} {had|was treated for|has} {name} {in old age|at a young age|in midlife|for many years}, and {his} {relative2} {is healthy|is estranged|lives nearby|is well}."
  social:
    - "{He} {is a retired|works as a|was once a|trained as a} {job}, lives {home} and {habit}."
  exam:
    - "{On examination|On exam|At the bedside|On inspection} {when}, {normal} and {normal2}, {with|but there is|although there is} {degree} {symptom}."
    - "{Vitals|Vital signs|Readings} {when} were T {temperature}, HR {pulse}, BP {systolic}/{pulse}; {normal}, and {he} {has|reports|still has} {degree} {symptom}."
  results:
    - "{Labs|Studies|Results|Chemistries} {when} {showed|revealed|included} {lab} {value}, {lab2} {value} and {finding}."
    - "{Procedure} {when}, {ordered|requested|reviewed} by {team}, {showed|demonstrated|revealed|was notable for} {finding} {and|with|but not|without} {finding2}."
  course:
    - "{He} was {started on|treated with|continued on|given|switched to} {drug} {when} for {name}, {result}."
    - "{Team} {recommended|arranged|requested|discussed} {procedure} {when} {because of|given|to evaluate} {finding}."
    - "The {symptom} {trend} {when} {after|despite|with|following} {drug} and {drug2}, {result}."
    - "{He} {underwent|had|completed} {procedure} on {date} {for|to address|in view of} {degree} {symptom}, {result}."
    - "{Drug} was {held|reduced|increased|restarted|titrated} {when} by {team} {because of|in the setting of|given} {degree} {symptom}."
    - "{Finding} {was noted|was seen|became apparent} {when} and {was attributed to|was thought to reflect|raised concern for} {name} by {team}."
    - "Dr. {doctor} {reviewed|followed|reassessed} the {degree} {symptom} {when} and {favored|suggested|advised} {drug} {over|with|before} {procedure}."
  medication:
    - "{Drug} {dose} mg {route} {often}{| for now| until reviewed| (new)| (unchanged)| (dose adjusted)}"
  allergy:
    - "{Allergen} ({rash|hives|nausea|swelling|unknown reaction}), {allergen2} ({itching|upset stomach|flushing|unknown reaction})"
  follow_up:
    - "{Please call|Return|Contact the office|Seek care} {for|in case of} {degree} {symptom} or {symptom2}, and {see|visit|follow up with} {team} {next week|in two weeks|within a month}."
  grave:
    - "{He} {has|shows|developed} {grave} and {grave2} {when}; {team} {is aware|was called|is concerned|came to the bedside}."
  well:
    - "{He} {has|shows|maintains} {well} and {well2} {when}; {team} {is aware|is pleased|will round later|made no changes}."
  dying:
    - "After {a family meeting|a long discussion|talking} with {his} {relative} {when}, care was {changed to comfort measures only|focused on comfort|withdrawn} because of {grave}."
    - "{He} {expired|died|passed away|was pronounced dead} {when} with {his} {relative} {present|at the bedside|notified}, after {grave}."
  leaving:
    - "{He} was {discharged|sent|released} {home|to rehabilitation|home with services|to a nursing facility} with {well} and {well2}, as {agreed with|planned by} {team}."
  at_risk:
    - "{Case management|Social work|The pharmacist|Nursing} {notes|flags|documents} {barrier} and {barrier2} {when}, {discussed with|raised with} {his} {relative}."
  supported:
    - "{Case management|Social work|The pharmacist|Nursing} {notes|confirms|documents} {support} and {support2} {when}, {discussed with|shared with} {his} {relative}."
  readmitted:
    - "{He} {is readmitted|was readmitted|bounced back|is rehospitalized} {within days of|soon after|two weeks after} {his} recent discharge with {degree} {symptom}, an {unplanned|early|urgent} readmission {per|noted by} {team}."
    - "This {unplanned|early|thirty-day} readmission {follows|reflects} {failed outpatient treatment|a relapse|treatment failure|decompensation} with {degree} {symptom} {since}."
  recovered:
    - "At this {routine|scheduled|planned} {clinic|office|wellness} visit {he} {has recovered|is thriving|is doing well} at home, and the {symptom} has {resolved|faded|not returned} {since}."
    - "{Recovery|Convalescence} has been {uneventful|smooth|excellent} {since}, with {well} and {support}, so {routine|annual} {checkups|screening} will {resume|continue}."
# What each site's record system puts around every note.
templates:
  - - "NORTH CAMPUS PROGRESS RECORD. This note was created with speech recognition software and may contain errors of transcription. Fall risk, pressure ulcer risk and pain were screened according to the nursing protocol."
    - "Stroke education was offered: call emergency services for facial droop, slurred speech or weakness. Influenza vaccination status was reviewed. I have seen the patient and agree with the resident's findings and plan."
  - - "Riverside Medicine Service. Two identifiers were confirmed before the encounter. The medication list was reconciled with the pharmacy record. An interpreter was offered and the privacy notice was provided."
    - "Venous thromboembolism prophylaxis was assessed; heparin is ordered unless contraindicated. Tobacco cessation counseling is available on request. More than half of this visit was spent on counseling and coordination of care."
  - - "LAKEVIEW HEALTH, CONFIDENTIAL. Sepsis screening is completed every shift for fever, tachycardia and hypotension. Advance directives were requested at registration. Isolation status is shown in the banner."
    - "Hand hygiene was performed before and after contact. The depression questionnaire is filed in the flowsheet. Portions of this note were carried forward and have been reviewed for accuracy. Electronically authenticated."
  - - "Hillcrest Teaching Hospital clinical documentation. A ten-system review was performed and is negative except as stated. Outside records were requested. The problem list is maintained by the primary team."
    - "Diabetes bundle: check glucose before meals and treat hypoglycemia by protocol. Results are released to the patient portal at once. For billing questions please contact the business office during working hours."
