# The phrases that give a mention its status. Each line is a pattern: "|" parts phrases, braces hold choices, and <name>
# stands for the choices under `words`. Case and spacing do not matter. The longest cue hides those inside it.
words:
  not: "not|'t|cannot|never"
  be: "is|are|was|were|has been|have been|had been"
  own: "his|her|their|your|the patient's"
  relative: "mother|father|mom|mum|dad|parent|parents|brother|brothers|sister|sisters|sibling|siblings|son|sons|daughter|\
    daughters|aunt|aunts|uncle|uncles|cousin|cousins|niece|nephew|grandmother|grandfather|grandma|grandpa|grandparent|\
    grandparents|grandson|granddaughter|relative|relatives|family member|family members|wife|husband|spouse|mgm|mgf|pgm|pgf"
  other: "twin|partner|roommate|boyfriend|girlfriend|fiance|fiancee|friend|coworker|co-worker|colleague|neighbor|neighbour|\
    classmate|caregiver|grandchild|stepfather|stepmother|stepson|stepdaughter|dog|pet"
  takes: "takes|uses|received|receives|is on|was on|has been on|is taking|was taking|has been taking|is currently on|is now on|\
    is currently taking|was started on|was treated with|is treated with|is being treated with|was prescribed"
  empty: "[ ]|[_]|☐|□|( )|_|__"
  ticked: "[x]|☒|☑|(x)|[✓]|_x_|__x__|_x__|__x_"
  history: "history|hx|hist"
  period: "hour|hours|day|days|week|weeks|month|months|year|years"
  seen: "seen|noted|found|identified|observed|detected|appreciated|present|visualized|demonstrated|evident|heard|\
    palpated|palpable|elicited|encountered|reported|apparent|visible|obvious|documented|diagnosed|confirmed"

# sets       The flags to set. `present` and `own` set none, but overrule the status that a section gives.
# direction  forward (the default); backward; answer, which closes a label as in "Edema: no"; or sign, as in "(-) fever".
# reach      next: the adjoining mention. item: a few words, up to a comma or "and". list: a few words, over commas.
#            clause (the default): up to a boundary. sentence: the same, however far.
# roles      What it applies to: problem, procedure (the default is these two), drug, test, normal. Never a body site.
# ends       The flags whose scopes stop at this cue.
cues:
  # Negated
  - sets: negated
    ends: negated historical uncertain allergy
    phrases: &denial |
      no|without|w/o|w/out|with out|sans|∅|ø|neither|nor|negative for|neg for|-ve for|free of|free from|clear of|absence of|lack of evidence of
      {no|without|w/o} {definite|clear|convincing|other|} {evidence|sign|signs|symptoms|indication|findings|criteria} {for|of the|to suggest|to indicate|that}
      {no|denies|without} {known|recent|} {exposure|exposures} to
      {no|without} {problems|problem|difficulty|trouble|issues|concerns|concern} {with|for}
      no {need|indication} for|no {complaint|complaints} {of|about}|no longer {has|had|have|having}
      {unremarkable|normal|noncontributory} for|{rules|ruled} out for|failed to {show|reveal|demonstrate|identify|detect}
      {ruled out|ruling out|excluded} {a|an|the|any}|{rules|excludes|has ruled|we ruled|which ruled|which excluded} {out|}
  - sets: negated
    ends: negated historical uncertain allergy
    roles: problem drug procedure
    phrases: |
      {denies|denied|deny|denying} {any|}|{denies|denied} any {problems|difficulty|trouble|issues} with
      {denies|denied} {that|} {he|she|the patient} {has|had|has had|is|was|ever had}
      {<not>} {ever|yet|recently|currently|really|} {have|has|had|having|have had|been having|experienced|experiencing}
      {<not>} {show|showed|shown|reveal|demonstrate|exhibit|display|suggest|indicate|detect|find|see|identify|appreciate}
      {<not>} {report|reported|endorse|describe|notice|noticed|note|experience|develop|developed|suffer|suffer from|feel any|hear}
      {<not>} {complain|complained|complaining} of|{<not>} {give|recall|remember} {a|any|having}|{<not>} aware of|unaware of
      {<not>} {been|} {diagnosed with|associated with|accompanied by|found to have|noted to have|known to have}
      {<not>} {appear|seem|look} to {have|be|be in}|{<not>} {think|believe|feel} {that|} {he|she|this|it} {has|had|has had|is|was}
      {<not>} {consistent|compatible} with|{<not>} {suggestive|indicative|diagnostic} of|{<not>} {been|noted|seen|found|observed|felt|} any
      at no {time|point} {was|were|did|} {there|}|nor {is|are|was|were} there
      {<not>} {demonstrated|exhibited|displayed|revealed|infected with|typical for|typical of}
      unable to {appreciate|palpate|elicit|detect|identify}|{<not>} {palpate|elicit}
      {<not>} {require|required|requiring|need|undergo|undergone}
  # "I do not have the flu" denies it. "We do not have the biopsy" leaves open whether it was done.
  - sets: negated
    roles: problem drug
    phrases: &lack "{i|we} {do not|don't|did not|didn't} {yet|} have {the|his|her|those|these|a copy of|access to}"
  - sets: uncertain
    reach: item
    roles: procedure test
    phrases: *lack
  - sets: negated
    reach: list
    roles: drug
    phrases: *denial
  - sets: negated
    reach: item
    roles: test normal
    phrases: no|without|w/o
  - sets: negated
    reach: item
    roles: problem procedure normal
    ends: historical
    phrases: |
      {<not>}|{<not>} {in|in any|from|due to}|rather than|instead of|no longer
  - sets: negated
    reach: item
    roles: problem
    phrases: absent|negative|neg
  - sets: negated
    reach: next
    roles: problem drug procedure
    phrases: non|non-
  - sets: negated
    reach: list
    roles: problem drug procedure
    phrases: |
      {<not>} {currently|presently|ever|been|yet|} {use|uses|used|using|drink|drinks|drinking|drank|consume|abuse}
  - sets: negated
    reach: list
    roles: drug procedure test
    ends: historical hypothetical
    phrases: |
      {<not>} {currently|presently|been|be|yet|} {on|take|takes|taking|taken|given|receive|received|receiving|started on}
      {<not>} {fill|filled|picked up|pick up} {the|his|her|a|} {prescription for|prescription of|}
      {<not>} {be|been|} {start|started|give|get|do|perform|obtain|treated with|prescribe|prescribed|want|wish|tried}
      {<not>} {a|a good|an appropriate} candidate for|{<not>} interested in|{<not>} to {take|use}|avoid|avoids|avoiding
      refuse|refuses|refused|refusing|refusal of|declines|declined|declining|noncompliant with|non-compliant with
  - sets: negated
    direction: backward
    phrases: |
      {<be>|} {ruled out|r/o'd}|{<be>|which was|which were} {excluded|denied|absent}|{<be>} {all|also|both} absent
      {<be>|} {not|never} {<seen>}|{isn't|wasn't|weren't|aren't} {<seen>}|{has|have|had} {not|never} been {<seen>}
      {can|could} not be {seen|found|identified|detected|appreciated|demonstrated|elicited}|did not {occur|develop|recur}
      {<be>} {subsequently|later|eventually|also|all|both} {ruled out|excluded}|excluded {on|by}
  - sets: negated
    direction: backward
    roles: problem
    phrases: |
      {<be>|came back|tested|returned} {all|also|both|} {negative|neg|nonreactive|non-reactive}
  - sets: negated
    direction: backward
    reach: item
    roles: problem
    phrases: negative|neg|-ve|-negative|absent|nonreactive|none .
  - sets: negated
    direction: backward
    reach: next
    roles: problem drug
    phrases: free|-free
  - sets: negated
    direction: backward
    reach: list
    roles: drug procedure test
    phrases: |
      {<be>} {refused|declined|contraindicated|avoided|canceled|cancelled|withheld}|but {he|she|the patient|} {refused|declined}
      {<be>|} not {given|taken|started|administered|performed|done|needed|required|indicated|necessary|used|obtained|recommended}
      {patient|pt|} not taking {)|.|:}
  - sets: negated
    direction: answer
    roles: problem drug procedure test
    ends: all
    phrases: |
      no|n|nil|never|none|denies|denied|{none|nil} {known|noted|reported|seen|currently}|{patient|pt|he|she} denies
      {denies|denied} {any|use|any use|usage}|never {used|smoked}|no {use|history|hx}|not {present|used|done|taking}
      {<empty>} {yes|y} {<ticked>} {no|n}|{yes|y} {<empty>|} {no|n} {<ticked>}|{no|n} {<ticked>} {yes|y} {<empty>}
      {<ticked>} no|{<ticked>} {no|n} {<empty>} {yes|y}|refused|declined
  - sets: negated
    direction: answer
    roles: problem
    ends: all
    phrases: negative|neg|absent|0|0/10|-|nonreactive|non-reactive|not detected|undetected
  - direction: answer
    ends: all
    phrases: |
      yes|y|positive|present|{<ticked>} {yes|y} {<empty>} {no|n}|{yes|y} {<ticked>} {no|n} {<empty>|}
      {<empty>} {no|n} {<ticked>} {yes|y}|{no|n} {<empty>|} {yes|y} {<ticked>}
  - sets: historical
    direction: answer
    roles: drug
    phrases: discontinued|stopped|held|on hold|completed|inactive|expired
  - sets: negated
    direction: sign
    reach: list
    roles: problem drug procedure
    ends: negated
    phrases: "(-)|[-]|(−)|(–)|[ ]|[_]|[n]|( )|☐|□|-|{negative|negatives|absent|not present} :|{<empty>} yes {<ticked>} no"
  - direction: sign
    ends: negated
    phrases: "(+)|[+]|[y]|[x]|(x)|[✓]|☒|☑|✓|✔|+|yes|{<ticked>} yes {<empty>} no"

  # Over, and so both absent now and in the past
  - sets: negated historical
    direction: backward
    roles: problem
    phrases: |
      {which|that|} {has|have|had|is|was|were|} {now|since|completely|fully|all|gradually|spontaneously|} {resolved|disappeared|subsided|ceased}
      {appears|appeared|seems|seemed} {to|} have resolved|{that|which} {appears|appeared|seems|seemed} to have resolved
      {is|are|was|were} no longer {present|seen|visible|evident}|cleared {up|with}|{has|have|had} {cleared|gone away}|{is|are|was|were} {gone|cured}|went away
  - sets: negated historical
    reach: list
    roles: problem
    phrases: "{complete|} {resolution|disappearance|cessation} of|resolved {hospital|} {problems|issues|diagnoses} :"
  - sets: negated historical
    reach: list
    roles: drug procedure
    phrases: no longer {on|taking|takes|using|uses|needs|requires|requiring}

  # Uncertain
  - sets: uncertain
    ends: historical
    roles: problem
    phrases: |
      {suspect|suspects|suspicion|suspicious|suspected} {of|for|to be|to have|of having}|we {suspect|suspected}|i suspect
      {concern|concerns|concerning|worrisome|concerned} {for|that}|c/f|{question|possibility|likelihood} of
      {suggestive|suggestion} of|suggesting|suggests|suggest|suggested {a|an}|under the impression of
      {may|might|could} {also|well|} {be|have|have a|have an|have had|represent|reflect|indicate}|{probably|likely|possibly|potentially} {has|had|represents|representing|reflects|reflecting}
      rule out|r/o|to exclude|to be {ruled out|excluded} {is|are}|{<not>} {entirely|completely|definitely|} {exclude|rule out|r/o}|{cannot|can not|could not} preclude
      {<not>} {allow|permit|enable} {us|one|} to {exclude|rule out}|{unable|difficult|hard} to {exclude|rule out}
      {evaluate|evaluated|evaluation|assess|workup|work-up|work up|worked up|look|looking|search|test|tested|testing} for
      {thought|felt|believed|presumed|unlikely|likely} to {be|have|represent}|doubt|{doubtful|unlikely} that {he|she|this|it|} {has|is|}
  - sets: uncertain
    roles: problem procedure test
    phrases: |
      {unclear|unsure|uncertain|not sure|not clear|see|determine|know} if {he|she|the patient|there|this|it|} {has|had|is|are|was|were|}
      whether {he|she|the patient|there|this|it|} {ever|} {has|had|is|are|was|were|}
  - sets: uncertain
    reach: sentence
    roles: problem
    ends: historical negated
    phrases: |
      {differential diagnosis|differential diagnoses|ddx} {|include|includes|included|is|are|was|were|would include}
      {differential|differentials} {entertained|considered|} {include|includes|included|would include}
  - sets: uncertain
    reach: item
    roles: problem
    phrases: |
      possible|possibly|probable|probably|likely|suspected|suspect|questionable|questionably|presumed|presumptive|presumably|equivocal
      poss|poss.|prob|prob.|susp|susp.|query|maybe|perhaps|versus|vs|vs.|?
  - sets: uncertain
    direction: backward
    reach: item
    roles: problem
    phrases: versus|vs|vs.|(?)|(possible)|(probable)|(suspected)|, {possible|possibly|probable|probably|suspected|likely} .
  # "Pneumonia is likely" doubts its subject. "The opacity is likely pneumonia" does not.
  - sets: uncertain
    direction: answer
    roles: problem
    phrases: "{is|are|was|were|remains|seems|} {also|very|more|most|} {possible|likely|probable}"
  # A disease that only names a test
  - sets: uncertain
    direction: backward
    reach: next
    roles: problem
    phrases: test|tests|testing|swab|culture|cultures|panel|serology|serologies|titer|titers|pcr|antibody|antibodies|antigen|workup
  - sets: uncertain
    direction: backward
    roles: problem
    phrases: |
      {<be>} {also|highly|strongly|initially|clinically|} {suspected|considered|questioned|entertained}
      {is|are|was|were|remains|seems} {also|very|} {unlikely|less likely|a possibility|a consideration|a concern}
      {is|are|was|were|remains|seems} {also|very|more|most|} {possible|likely|probable} {given|but|because|based|since|as|at|in}
      {is|are|was|were|remains|} {also|} {a|another|} {possible|likely|probable} {diagnosis|diagnoses} .
      {cannot|can't|can not|could not|couldn't} be {entirely|completely|definitely|totally|} {excluded|ruled out}
      {<be>|} not {entirely|completely|yet|been|yet been|} {excluded|ruled out}|{should|must|to} be {excluded|ruled out|considered}

  # Someone else's
  - sets: family
    phrases: |
      {<relative>}|{significant|positive|notable} {for|in} {a|his|her|} {<relative>}|runs in {the|his|her} family {:|are|is}
      {has|have} {a|one|two|three|four|} {child|children} {with|who}|{his|her} {child|children} {has|have|had}
      {bro|sis|fob|<other>} {has|had|w/|was diagnosed with|died of}|{caregiver|caring|cares} for {a|an} {man|woman|child|friend} with
  # A drug after a relative is mostly the patient's ("mother gave Tylenol"), unless that relative is said to take it.
  - sets: family
    roles: problem procedure drug
    phrases: "{<relative>} {also|} {<takes>}|{<other>} {<takes>}"
  - sets: family negated
    roles: problem procedure drug
    phrases: "{<relative>} {is not on|was not on|is not taking|does not take}"
  - sets: family allergy
    roles: problem drug
    phrases: "{<relative>} {is|was|is also} allergic to"
  - sets: family historical
    ends: present own
    phrases: |
      {family|fam|familial|maternal|paternal} {medical|} {<history>} {of|for|is|was|includes|}|{fh|fhx} {of|is|}|family h/o
  - sets: family
    direction: backward
    phrases: |
      in {<own>|the|a|both|one|two|several|multiple|} {maternal|paternal|older|younger|first-degree|} {<relative>|family}
      {run|runs} in {<own>|the} family|on {<own>|the} {mother's|father's|maternal|paternal} side
  - sets: family
    direction: backward
    reach: item
    phrases: ( {maternal|paternal|} {<relative>} {)|,|and}
  - ends: family
    phrases: |
      {by|per|with|to|from|for|according to|called|told|and} {<own>|the} {biological|adoptive|} {<relative>|family}|{by|per|with|to} {<relative>}
      per {his|her|} {<relative>|caregiver} {<takes>}|per {his|her|} {<other>} {has|had}|{<relative>|<other>} takes {care of|her to|him to|the patient to}
      {mother|father} of {a|two|three|four|five|2|3|4|5}|relative {to|afferent|risk|contraindication}

  # In the past
  - sets: historical
    phrases: |
      {past|past medical|medical|past surgical|surgical|personal|prior|previous|} {<history>} {of|includes|included}|h/o|hx
      {past|past medical|medical|past surgical|surgical} history|pmh|pmhx|psh|pshx
      {past medical|medical|surgical|past|} {history|pmh|pmhx|pshx} {is|was|} {also|} {significant|notable|remarkable|positive|pertinent} for
      {last|prior|previous|earlier} {pregnancy|delivery|admission|hospitalization} {was|} {c/b|complicated by}
      {previously|formerly} {had|diagnosed with|underwent}|{has|had} had {a|an} previous
  - sets: historical
    reach: list
    phrases: status post|status-post|s/p|s.p.
  - sets: historical
    reach: item
    roles: problem procedure drug test
    phrases: previous|previously|prior|former|formerly|remote|healed|ex-|used to|quit|gave up
  - sets: historical
    reach: item
    roles: problem
    phrases: old|stopped
  - sets: historical
    reach: next
    roles: problem
    phrases: "{he|she|patient} was {a|a heavy}"
  - sets: historical
    direction: backward
    roles: problem procedure drug
    phrases: |
      in the {remote|distant|} past|{as a|in|during} {child|kid|baby|teenager|teen|childhood|infancy|adolescence}|as an infant
  # For a drug, such a time is as often that of its start.
  - sets: historical
    direction: backward
    phrases: "{years|year|yrs|decades} {ago|earlier|previously|prior|before}|last year|at {the|} age {of|}"
  - sets: historical
    direction: backward
    reach: item
    phrases: "{<history>}|quit|remote"
  - sets: historical
    reach: list
    roles: drug procedure
    ends: hypothetical
    phrases: |
      stop|stopped|stopping|discontinue|discontinued|discontinuing|{discontinuation|cessation|withdrawal} of|d/c|d/c'd|dc'd
      hold|held|holding|off|{taken|came|come|weaned|tapered} off|ran out of
      {previously|formerly} {on|treated with|took|taking|used}|{has|had|have} tried|did try|used to {take|be on}|quit taking
      {overdose|overdosed} {of|on|with}
      {completed|finished} {a|his|her|the} course of
  - sets: historical
    reach: item
    roles: drug
    phrases: completed|finished|completion of
  - sets: historical
    direction: backward
    reach: list
    roles: drug procedure
    phrases: |
      {<be>|which was|will be|should be|is being} {then|also|later|subsequently|temporarily|} {stopped|discontinued|held|withdrawn|d/c'd|dc'd|weaned off|tapered off}
      on hold|{<be>} {switched|changed} to|{,|} which {he|she|the patient} {has|had|later|} {stopped|discontinued|quit}
  - sets: historical
    direction: backward
    reach: next
    roles: drug
    phrases: stopped|discontinued|held|d/c'd|{(|:|-} {stopped|discontinued|held|on hold}
  - sets: historical
    reach: next
    roles: drug
    phrases: "{switched|changed|transitioned|switch|change} from"

  # A risk, a warning or a plan
  - sets: hypothetical
    reach: sentence
    roles: problem procedure drug test
    ends: present own
    phrases: if|unless|in case|incase|in the event|should {he|she|you|they|the patient|there|any|symptoms|this}
  - sets: hypothetical
    reach: sentence
    ends: present own
    phrases: |
      risks|{possible|potential} {risks|risk|complications|complication|side effects|adverse effects}|not limited to
      {explained|discussed|reviewed} {to him|to her|to the patient|with him|with her|with the patient|} {the|all|} {complications|side effects}
      {complications|side effects} {include|can include|may include|were explained|were discussed}|warned {of|about}
      {return|come back|call|notify|contact} {immediately|also|us|sooner|back|} {for|with} {any|}
      {return|come|go|back|report} to {the|} {emergency room|emergency department|er|ed|clinic|hospital|office} {immediately|} {for|with}
      {call|notify|contact} {the|your|his|her|our} {doctor|physician|office|clinic|surgeon|provider} {immediately|} {for|with|of}
      {to|should|please} report {to us|immediately|} any|seek {immediate|} {medical|} {attention|care|help} for|return precautions|{warning|danger} signs
      {rtc|rto} {for any|with any|prn|sooner}|{rtc|rto|return} {/|or} {ed|er} for|{rted|rter|call md} for|{r/b/a|r/b} {discussed|reviewed|} {incl.|incl|including|}
      {se|ses|side effects|adverse effects} {reviewed|discussed|explained} {:|including}
  - sets: hypothetical
    ends: present own
    roles: problem
    phrases: |
      {may be|might be|could be|} {an|a|} {increased|higher|} risk {of|for}|risk {including|that}|{watch|watched|watching|monitor|monitored|monitoring|observe|observed|vigilant} {closely|carefully|out|him|her|} for
      {chance|chances|danger|fear|potential} {of|for}|{can|could|may|might} {cause|lead to|result in|develop|experience}
  - sets: hypothetical
    reach: list
    roles: problem
    phrases: |
      prevent|prevents|preventing|prevention of|avoid|avoiding|{prophylaxis|prophylactically|protect|protection} {for|against|of}
      {screen|screening|screened|vaccinated|immunized} {for|against}|as needed|prn|p.r.n.|impending
  - sets: hypothetical
    direction: backward
    reach: next
    roles: problem
    phrases: rates|prophylaxis|ppx|prevention|precautions|precaution|risk|screening|screen|protocol|{risk|} factors|risk factor
  - sets: hypothetical
    direction: backward
    reach: sentence
    phrases: |
      {were|are|was|is} {all|also|} {discussed|explained|described|mentioned} as {a|} {potential|possible|} {risk|risks|complications}
      {is|are} {a|all|} {possible|potential|known} {risk|risks|complication|complications}|{may|can|could|might} occur
      , {and|or} {possibly|potentially|} death|even death
  - sets: hypothetical
    reach: list
    roles: drug procedure test
    phrases: |
      offer|consider|considering|consideration {of|for}|{recommend|recommends|recommended|recommending|suggest|advise|advised|offered}
      {plan|plans|planned|planning|scheduled|schedule} {for|to|on|is for|is to|}|{candidate|referred|due|need|arrangements} for|awaiting
      {will|would|'ll|may|might|could|going to|plan to|like to|should} {also|then|likely|probably|now|go ahead and|} {start|restart|begin|add|try|give|get|obtain|order|check|recheck|repeat|schedule|do|perform|need|require|have a|have an|undergo|use|prescribe|proceed with|receive|arrange|benefit from|initiate}
      {would|may|might|could} {, however ,|} treat with|advised to go on|{will|would|may|might|could|should|to} be {started on|placed on|given|scheduled for|set up for}|to undergo|should be allowed
      that {he|she} {have|try|get|start|undergo}|{recommend|recommended|suggest|suggested} that the patient {have|try|get|start|undergo}
      {wishes|wants|elected|decided|agreed|is} to {have|get}|defer|deferred|postpone|{i|we} {have|} suggested {a|an|some}
      {possible|possibility of|option of|options {would|} include|options {were given|} {such as|including}|options {of|are|were}|in preparation for|in anticipation of}
  - sets: hypothetical
    direction: backward
    reach: list
    roles: drug procedure test
    phrases: |
      {<be>|is being} {planned|scheduled|recommended|advised|offered|considered|suggested|deferred|postponed|pending}|if {needed|necessary|indicated|required}
      {will|would|may|might|should|could|can|to} be {performed|done|obtained|ordered|started|scheduled|considered|needed|required|necessary|helpful|checked|repeated|arranged}
  # An operation that is asked for, agreed to or talked over has not been done yet.
  - sets: hypothetical
    reach: item
    roles: procedure
    phrases: |
      {requests|requested|requesting|desires|desiring|desirous of|would like {a|an}|contemplating|interested in|thinking about|considered for}
      {agreeable|amenable} {to|with}|consented {to|for}|{consent|consents} {was obtained|was signed|} for|{would|could} tolerate|does need
      {decided|elected|opted|chose|agreed|agrees|wishes|wished|wants|wanted|like} to {proceed|go forward|go ahead} with|{asking|inquired} about
      {pros and cons|merits|advantages|disadvantages} of|{explained|discussed} the {procedure|nature|role|possibility|option} of
      {talked|spoke} {to him|to her|to the patient|with him|with her|with the patient|} about {a|an|having|doing}|{discussed|explained} {a|an|having|doing}
  - sets: hypothetical
    roles: procedure
    phrases: |
      {alternatives|alternative therapies|alternative treatments|options} {such as|including|include|included|being}|laid out the options
  - sets: hypothetical
    direction: backward
    reach: next
    roles: procedure
    phrases: "{is|remains|may be|would be} {an|another|one|a good|a reasonable} option|options|handout|brochure"
  # What a culture would respond to was not thereby given.
  - sets: hypothetical
    reach: list
    roles: drug
    phrases: |
      {sensitive|pansensitive|susceptible|susceptibility|susceptibilities|sensitivities|intermediate|resistant|resistance} to
      {revealed|showed|shows|showing|resistance and|culture and} sensitivity to
  - sets: hypothetical
    reach: next
    roles: problem
    phrases: "{immune|immunity} to|{sick|household|close} {contact|contacts} with|{was|were|been|recently} exposed to|read about"
  # "Hold warfarin if the INR is high" stops nothing.
  - sets: hypothetical
    direction: backward
    reach: next
    roles: drug
    phrases: if

  # Allergy
  - sets: allergy
    roles: drug
    ends: historical
    phrases: |
      {allergic|allergy|allergies|sensitivity|hypersensitivity|anaphylaxis|reaction|reactions|intolerance|intolerant} to
      intolerant of|{allergy|allergies} {include|includes|are|is}|{cannot|can't|does not|did not|could not|unable to} tolerate
  - sets: allergy
    direction: backward
    reach: item
    roles: drug
    phrases: allergy|allergies|allergic|intolerance
  # It is no heading, since it also stands for a leukemia.
  - sets: allergy
    reach: list
    roles: drug
    phrases: "all :"
  - sets: negated allergy
    roles: drug
    phrases: "{<not>} allergic to|{no|denies|denies any} {known|} {allergy|allergies|reaction} to"

  # Here and now, or the patient's own, whatever the section says
  - sets: present
    ends: historical hypothetical family allergy
    roles: problem procedure drug
    phrases: complains of|continues to|now {with|has|having}|{patient|he|she} {currently|now} {has|is}|{is|was} {currently|now} {on|taking}
  - sets: present
    reach: item
    ends: historical
    phrases: current|currently|active|ongoing|now
  - sets: present
    reach: list
    roles: drug
    ends: historical
    phrases: "{started|began|begun|initiated|placed|put} on|started|began|initiated|\
      {<be>|} {switched|changed|transitioned} {to|from}"
  - sets: present
    direction: backward
    reach: item
    roles: drug
    phrases: "{<be>} {started|begun|initiated}"
  - sets: own
    ends: historical hypothetical family allergy
    roles: problem procedure drug
    phrases: |
      {presents|presented|presenting|admitted|hospitalized} {today|to the hospital|} {with|for|because}
      {the patient|he|she} {himself|herself}|you {had|were|came|have been diagnosed}
      {follow up|follow-up|followup|f/u} {with|for|in|on}|tolerates|tolerated|can take
  - sets: own
    reach: item
    phrases: "{for|of|regarding} {<own>}|your"
  - sets: own
    phrases: "{the patient|pt} {has|had|is|was|smokes|drinks|lives}|personal history"

  # The subject of these verbs is the whole list before them: "no rashes, lesions were seen".
  - ends: negated uncertain historical allergy
    phrases: "{is|are|was|were} {<seen>}"
  - ends: negated
    phrases: prior to

  # These look like cues, but are none.
  - phrases: |
      resistant to {treatment|therapy|conventional|medical|chemotherapy}
      {was|were|been|recently} exposed to {smoke|tobacco|cigarette|secondhand|second|passive|domestic|violence}
      {no|without} {significant|interval|significant interval|long-term|lasting|much|any|adequate|} {improvement|response|relief}
      {<not>} {only|at all|necessarily|just|certain|improve|improved|improving|respond|responding|help|helped|relieve|relieved|control|controlled|changed|to mention|feeling well|well}
      {<not>} {yet|completely|fully|entirely|} {resolved|resolve|healed|gone|subsided|ceased}|{partial|partially|partly|near complete|nearly|almost|incomplete} {resolution of|resolved}
      without {difficulty|incident|success|delay|contrast|iv contrast}|with {and|or} without|whether or not|{do not|don't} {stop|hesitate}
      gram {-|} negative|{false|triple|coagulase|rh|culture|receptor} {-|} negative|negative {pressure|margins|t wave|t waves}|no .
      {<period>} {-|} {<history>} of|{<period>} ' {s|} history of|{history of|} {the|} present illness|history and physical|natural history
      {year|years|month|months|week|weeks|day|days|yr|y} {-|} old|{<be>|be|then|and} used to
      {as|even} if|if {any|so|not|possible|at all}|{as soon|as much|as far|as near|as close} as possible|{<not>} possible|possible to
      risk factors {for|include|are}|{ongoing|his|her|cardiac} risks {include|including}|{cardiac|coronary} risk factors|{cut|break|broke|broken|take|wiped|dropped|tied|clamped|closed|walled|branching|comes|coming} off
      {left|right} to {left|right}|{trace|mild|moderate|small} to {mild|moderate|severe|large}|had to undergo
      no {question|doubt}|off {in|at|for|after}|holding {area|room|bay|unit}|{i|we} suspect {that|} {i|we}
      off and on|on and off|held in|{free|} {air|fluid|flap} free|free {air|fluid|t4}|non {-|} {insulin|contrast}|{will|to} continue
      {test|tests|testing|swab|culture|cultures|panel|serology|pcr|antibody|antigen} {is|was|were|came back|} positive
      {would|may|might|could|consider|eventually} {then|} {stop|stopping|discontinue|discontinuing|hold|holding|stay off|come off}
      {dissected|cut|pulled|teased|dissect} free {from|of}|no {significant|interval|} change {from|since|compared}
      {to|must|should} {quit|stop} {smoking|drinking|using}|as previously|previously {stated|mentioned|noted|described|indicated|discussed}
      {observed|monitored|watched} for {several|a few|about|approximately|one|two|an hour|over|the next}
      {advised|recommend|recommended|suggest|suggested} {him|her|the patient|that he|that she|} {to|} {continue|continuing|stay on}|prior authorization
      all : {on|s/p|continue|cont|start|started|treated|receiving|in|maintenance|induction|consolidation}|at all :
      considered {to be|a|an|normal}|{<be>} considered {to be|as|a|an}

# Where scopes end. A boundary does not count inside a cue or a mention.
# kind  stop: the scope ends here. verb: it ends before the verb's subject. item: it ends here unless "or" follows.
#       aside: the rest of this item of a list is left out, and the scope goes on with the next.
boundaries:
  - kind: stop
    ends: negated uncertain historical allergy present own
    phrases: |
      but|however|although|though|except|apart from|aside from|other than|besides|yet|which|who|whereas|while|because|;
      suggesting|suggested|indicating|when|until|despite|nevertheless|otherwise ,|, so|and then|, then|therefore|thus|{positive|pos|+ve|significant|remarkable} for
      {,|and|now} {c/o|p/w}|i/s/o|in {the|} setting of|in light of
      {,|and} {he|she|it|they|we|i|you|there|the patient|patient|pt|this}|only|just
  - kind: stop
    ends: family
    phrases: |
      patient|pt|he|she|him|i|we|baby|infant|the child|;|however|but
      says|said|states|stated|reports|reported|notes|noted|noticed|notices|brought|brings|called|calls|found|witnessed|denies
      describes|described|narrated|recalls|explains|thinks|thought|feels|felt|believes|concerned|worried|present|accompanies|agrees|agreed|understands
      {came|comes} in|presents|presented|is here|{is|was} {admitted|referred} {for|to|with}
      asked|requests|requested|gave|took|tried|giving|saw|observed|tells|told|relates|provides|consented|at bedside|visited
  - kind: stop
    ends: hypothetical
    phrases: however|although|because|who|{,|and} {he|she|the patient} {has|had|is|was|underwent}
  - kind: stop
    ends: hypothetical family
    direction: backward
    phrases: but|;|which|{,|and} {he|she|we|i|the patient}|will|would|should
  - kind: verb
    ends: negated uncertain
    direction: forward
    phrases: &verbs |
      is|are|was|were|has|had|have|does|did|shows|showed|reveals|revealed|demonstrates|demonstrated|persists|persisted
      remains|remained|continues|continued|appears|appeared|seems|developed|develops|reports|endorses|admits|complains
      complained|states|presents|presented|admitted|underwent|received|takes|uses|drinks|feels|comes|came|returns|confirmed
  - kind: verb
    ends: all
    direction: backward
    phrases: *verbs
  - kind: stop
    ends: historical allergy
    direction: forward
    phrases: |
      is|are|was|were|has|had|presents|presented|presenting|admitted|comes|came|developed|develops|complains|complaining
      reports|states|experiences|returns|referred|underwent|undergoing|here|today|now|new|newly|{,|and|with} {a|} {recent|recently}|seen|requires|transferred|found|brought|showed|showing|scheduled|, possibly
  - kind: stop
    ends: negated historical allergy
    phrases: |
      continue|continuing|start|started|starting|begin|began|resume|resumed|restart|restarted|given|switched to|changed to
      administering|administration of|replaced {by|with}|in favor of|{remains|continues|still|stays|now} on|will|treated with|receiving|taking|unable
  - kind: stop
    ends: negated allergy
    phrases: "{consistent|compatible} with|, with|due to|d/t|secondary to|s/t|2/2|b/c|caused by|+"
  - kind: stop
    ends: uncertain
    direction: forward
    phrases: given|based on
  - kind: item
    ends: negated uncertain
    phrases: |
      {,|and} {a|an|the|<own>|some|mild|mildly|moderate|moderately|marked|minimal|slight|slightly|small|trace|multiple|scattered|sparse|elevated|strong}
      {,|and} {daily|occasional|intermittent|chronic|stable|persistent|ongoing|known|normal|good|positive|well|possible|probable|likely|1|2|3}
  - kind: aside
    ends: negated uncertain
    phrases: |
      in|on|at|to|with|after|before|since|during|from|over|around|within|near|following|by|into|through|under
      {of|for} {<own>|this|the known}|of the|{needed|required|given|taken|prescribed} for|due to {the|<own>}|{growth|progression|worsening|area|region|level|size|cause|explanation|etiology|origin} {of|for}
  - kind: aside
    ends: hypothetical
    phrases: "{of|for|given|regarding|with|from|to} {<own>|this|the known}|{of|given} the|to treat|{treatment|repair|removal|excision|evaluation|management} of"

# The status that a section gives, unless a cue gives one of those under `unless`.
sections:
  - {section: allergies, sets: allergy, roles: problem drug, unless: present own negated}
  - {section: family_history, sets: family, roles: problem procedure drug test, unless: present own}
  - {section: past_history, sets: historical, roles: problem procedure, unless: present hypothetical}
  - {section: instructions, sets: hypothetical, roles: problem, unless: present own historical negated}

# Before one of these words, a test or a procedure has no status of its own: "no CT evidence of", "no EKG changes".
results: evidence findings finding changes change abnormalities abnormality signs criteria elevation elevations site sites
