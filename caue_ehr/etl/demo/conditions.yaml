# The synthetic patients' conditions. The rates and risks are invented, and only roughly plausible.
#   rate: how often a chronic condition is present, or the relative weight of a reason for admission
#   with: chronic conditions that make it more likely        risk: adds to the log odds of a bad outcome
#   icd9, icd10, names, symptoms, findings, drugs, procedures: choices, separated by "|"
#   operation: ICD-9 procedure code        criterion: the n2c2 criterion that it meets
chronic:
  hypertension:
    rate: 0.40
    icd9: 4019|4011
    icd10: I10
    names: hypertension|HTN|high blood pressure|essential hypertension
    symptoms: headache|dizziness|blurred vision|palpitations
    findings: elevated blood pressure|left ventricular hypertrophy|a fourth heart sound
    drugs: lisinopril|amlodipine|hydrochlorothiazide|losartan|metoprolol
    procedures: electrocardiogram|renal ultrasound
  obesity:
    rate: 0.12
    icd9: 27800|27801
    icd10: E669|E6601
    names: obesity|morbid obesity|elevated BMI
    symptoms: weight gain|snoring|fatigue|knee pain
    findings: central adiposity|hepatic steatosis|acanthosis nigricans
    drugs: orlistat|liraglutide|multivitamin
    procedures: nutrition consult|sleep study
    criterion: DIETSUPP-2MOS
  diabetes:
    rate: 0.20
    with: [obesity]
    risk: 0.1
    icd9: 25000|25002
    icd10: E119
    names: type 2 diabetes|diabetes mellitus|DM2|T2DM|diabetes
    symptoms: polyuria|polydipsia|fatigue|blurred vision
    findings: hyperglycemia|an elevated hemoglobin A1c|glycosuria
    drugs: metformin|insulin glargine|glipizide|insulin lispro|sitagliptin
    procedures: fingerstick monitoring|foot examination
    criterion: HBA1C
  neuropathy:
    rate: 0.03
    with: [diabetes]
    icd9: 25060|25050
    icd10: E1140|E11319
    names: diabetic neuropathy|diabetic retinopathy|peripheral neuropathy
    symptoms: numbness|tingling|foot pain|unsteady gait
    findings: a foot ulcer|sensory loss|absent ankle reflexes
    drugs: gabapentin|pregabalin|duloxetine|insulin glargine
    procedures: nerve conduction study|wound debridement
    criterion: MAJOR-DIABETES
  hyperlipidemia:
    rate: 0.20
    with: [diabetes, obesity]
    icd9: 2724|2720
    icd10: E785|E7800
    names: hyperlipidemia|hypercholesterolemia|dyslipidemia|HLD|high cholesterol
    symptoms: myalgia|leg cramps|fatigue
    findings: an elevated LDL|hypertriglyceridemia|xanthelasma
    drugs: atorvastatin|simvastatin|rosuvastatin|ezetimibe
    procedures: lipid panel|carotid ultrasound
  coronary:
    rate: 0.10
    with: [hyperlipidemia, hypertension]
    risk: 0.1
    icd9: 41401|41400
    icd10: I2510
    names: coronary artery disease|CAD|ischemic heart disease|three-vessel disease
    symptoms: angina|chest pain|dyspnea on exertion|chest tightness
    findings: coronary calcification|a reversible perfusion defect|old Q waves
    drugs: aspirin|clopidogrel|metoprolol|nitroglycerin|atorvastatin
    procedures: stress test|cardiac catheterization|coronary artery bypass grafting
    criterion: ADVANCED-CAD
  heart_failure:
    rate: 0.07
    with: [coronary, hypertension]
    risk: 0.6
    icd9: 4280|42822|42832
    icd10: I509|I5022
    names: congestive heart failure|CHF|heart failure|HFrEF|cardiomyopathy
    symptoms: orthopnea|leg swelling|shortness of breath|weight gain|paroxysmal nocturnal dyspnea
    findings: pulmonary edema|a reduced ejection fraction|cardiomegaly|pleural effusion|an elevated BNP
    drugs: furosemide|Lasix|carvedilol|spironolactone|torsemide
    procedures: echocardiogram|diuresis|right heart catheterization
  fibrillation:
    rate: 0.12
    with: [heart_failure]
    risk: 0.3
    icd9: 42731|42732
    icd10: I4891|I480
    names: atrial fibrillation|AF|afib|atrial flutter
    symptoms: palpitations|dizziness|fatigue|syncope
    findings: an irregular rhythm|tachycardia|left atrial enlargement
    drugs: warfarin|Coumadin|apixaban|diltiazem|amiodarone|digoxin
    procedures: cardioversion|electrocardiogram|catheter ablation
  kidney:
    rate: 0.06
    with: [diabetes, hypertension]
    risk: 0.4
    icd9: 5859|5856|5853
    icd10: N189|N186
    names: chronic kidney disease|CKD|end-stage renal disease|ESRD|chronic renal insufficiency
    symptoms: pruritus|leg swelling|nausea|fatigue
    findings: proteinuria|an elevated creatinine|hyperkalemia|hyperphosphatemia
    drugs: sevelamer|calcitriol|epoetin alfa|sodium bicarbonate
    procedures: hemodialysis|renal ultrasound|fistula placement
    criterion: CREATININE
  anemia:
    rate: 0.10
    with: [kidney]
    risk: 0.1
    icd9: 2859|2809
    icd10: D649|D509
    names: anemia|iron deficiency anemia|anemia of chronic disease
    symptoms: fatigue|pallor|weakness|dizziness
    findings: a low hematocrit|microcytosis|a low ferritin
    drugs: ferrous sulfate|folic acid|cyanocobalamin
    procedures: blood transfusion|iron studies|colonoscopy
    criterion: DIETSUPP-2MOS
  copd:
    rate: 0.12
    risk: 0.3
    icd9: 496|4928
    icd10: J449|J439
    names: COPD|chronic obstructive pulmonary disease|emphysema|chronic bronchitis
    symptoms: wheezing|cough|shortness of breath|sputum production
    findings: hyperinflation|hypercapnia|prolonged expiration
    drugs: tiotropium|albuterol|ipratropium|prednisone|fluticasone
    procedures: spirometry|chest x-ray|oxygen therapy
  asthma:
    rate: 0.07
    icd9: 49390
    icd10: J45909
    names: asthma|reactive airway disease|bronchial asthma
    symptoms: wheezing|chest tightness|cough|nasal congestion
    findings: bronchospasm|eosinophilia|a reduced peak flow
    drugs: albuterol|montelukast|budesonide|salmeterol
    procedures: spirometry|nebulizer treatment
  alcohol:
    rate: 0.09
    risk: 0.1
    icd9: 30391|30500
    icd10: F1020|F1010
    names: alcohol dependence|alcohol abuse|alcoholism|EtOH abuse
    symptoms: tremor|anxiety|insomnia|sweating
    findings: macrocytosis|hypomagnesemia|elevated transaminases
    drugs: thiamine|folic acid|diazepam|naltrexone|lorazepam
    procedures: withdrawal monitoring|addiction consult
    criterion: ALCOHOL-ABUSE
  opioids:
    rate: 0.04
    with: [alcohol]
    icd9: 30400|30550
    icd10: F1120
    names: opioid dependence|heroin use|intravenous drug use|IVDU
    symptoms: sweating|myalgia|agitation|diarrhea
    findings: track marks|miosis|a positive toxicology screen
    drugs: methadone|buprenorphine|naloxone|clonidine
    procedures: addiction consult|urine toxicology
    criterion: DRUG-ABUSE
  cirrhosis:
    rate: 0.03
    with: [alcohol, opioids]
    risk: 0.8
    icd9: 5715|5723
    icd10: K7460|K766
    names: cirrhosis|end-stage liver disease|portal hypertension|ESLD
    symptoms: jaundice|abdominal distension|confusion|easy bruising
    findings: ascites|esophageal varices|splenomegaly|thrombocytopenia
    drugs: lactulose|rifaximin|spironolactone|nadolol
    procedures: paracentesis|abdominal ultrasound|upper endoscopy
  depression:
    rate: 0.11
    with: [alcohol]
    icd9: 311|29620
    icd10: F329
    names: depression|major depressive disorder|MDD
    symptoms: insomnia|low mood|anhedonia|poor appetite
    findings: a flat affect|psychomotor slowing|poor eye contact
    drugs: sertraline|citalopram|fluoxetine|bupropion|mirtazapine
    procedures: psychiatry consult|psychotherapy
  hypothyroidism:
    rate: 0.09
    icd9: 2449
    icd10: E039
    names: hypothyroidism|Hashimoto thyroiditis|underactive thyroid
    symptoms: cold intolerance|constipation|fatigue|weight gain
    findings: an elevated TSH|bradycardia|a goiter
    drugs: levothyroxine|Synthroid
    procedures: thyroid ultrasound|thyroid function testing
  reflux:
    rate: 0.13
    with: [obesity]
    icd9: 53081
    icd10: K219
    names: GERD|gastroesophageal reflux|acid reflux|reflux esophagitis
    symptoms: heartburn|dysphagia|chest pain|cough
    findings: a hiatal hernia|esophagitis|Barrett esophagus
    drugs: omeprazole|pantoprazole|famotidine
    procedures: upper endoscopy|barium swallow
  dementia:
    rate: 0.06
    risk: 0.5
    icd9: 3310|29420
    icd10: G309|F0390
    names: dementia|Alzheimer disease|cognitive impairment
    symptoms: memory loss|confusion|agitation|falls
    findings: cerebral atrophy|disorientation|impaired recall
    drugs: donepezil|memantine|quetiapine
    procedures: head CT|cognitive testing
  lung_cancer:
    rate: 0.03
    with: [copd]
    risk: 1.1
    icd9: 1629|1623
    icd10: C3490
    names: lung cancer|non-small cell lung cancer|NSCLC|lung adenocarcinoma
    symptoms: hemoptysis|weight loss|cough|bone pain
    findings: a lung mass|mediastinal lymphadenopathy|pleural effusion
    drugs: carboplatin|pemetrexed|oxycodone|dexamethasone
    procedures: bronchoscopy|chest CT|radiation therapy|lobectomy
acute:
  sepsis:
    rate: 10
    with: [diabetes, cirrhosis, opioids]
    risk: 1.2
    icd9: 0389|03842|99591
    icd10: A419|A4151
    names: sepsis|septicemia|bacteremia|septic shock
    symptoms: fever|chills|confusion|weakness|rigors
    findings: leukocytosis|hypotension|lactic acidosis|positive blood cultures
    drugs: vancomycin|piperacillin|cefepime|norepinephrine|meropenem
    procedures: central line placement|fluid resuscitation|blood cultures
    operation: 3893
  pneumonia:
    rate: 11
    with: [copd, dementia, lung_cancer]
    risk: 0.5
    icd9: 486|4829
    icd10: J189|J159
    names: pneumonia|PNA|community-acquired pneumonia|lobar pneumonia
    symptoms: cough|fever|shortness of breath|pleuritic chest pain|sputum production
    findings: a lower lobe consolidation|leukocytosis|crackles|hypoxemia
    drugs: ceftriaxone|azithromycin|levofloxacin|vancomycin
    procedures: chest x-ray|sputum culture|bronchoscopy
    operation: 3324
  respiratory_failure:
    rate: 6
    with: [copd, asthma, heart_failure]
    risk: 1.3
    icd9: 51881|51884
    icd10: J9601|J9602
    names: acute respiratory failure|hypoxemic respiratory failure|ARDS|respiratory distress
    symptoms: shortness of breath|somnolence|tachypnea|cyanosis
    findings: hypoxemia|hypercapnia|bilateral infiltrates|respiratory acidosis
    drugs: propofol|fentanyl|methylprednisolone|albuterol
    procedures: intubation|mechanical ventilation|arterial blood gas
    operation: 9671
  infarction:
    rate: 8
    with: [coronary, hyperlipidemia]
    risk: 0.4
    icd9: 41071|41011
    icd10: I214|I2109
    names: myocardial infarction|NSTEMI|STEMI|heart attack|acute MI
    symptoms: chest pain|diaphoresis|nausea|jaw pain|shortness of breath
    findings: ST elevation|an elevated troponin|anterior hypokinesis
    drugs: aspirin|heparin|ticagrelor|nitroglycerin|metoprolol
    procedures: cardiac catheterization|stent placement|echocardiogram
    operation: 0066
    criterion: MI-6MOS
  valve:
    rate: 5
    with: [coronary, heart_failure]
    risk: -0.5
    icd9: 4241|4240
    icd10: I350|I340
    names: aortic stenosis|mitral regurgitation|valvular heart disease
    symptoms: syncope|dyspnea on exertion|chest pain|fatigue
    findings: a systolic murmur|valve calcification|left ventricular hypertrophy
    drugs: warfarin|aspirin|furosemide|metoprolol
    procedures: valve replacement|echocardiogram|cardiac catheterization
    operation: 3521
    criterion: ASP-FOR-MI
  stroke:
    rate: 7
    with: [fibrillation, hypertension]
    risk: 0.8
    icd9: 43491|43411|431
    icd10: I639|I619
    names: stroke|cerebral infarction|CVA|intracerebral hemorrhage
    symptoms: slurred speech|weakness|facial droop|headache|aphasia
    findings: hemiparesis|cerebral edema|restricted diffusion|carotid stenosis
    drugs: alteplase|aspirin|labetalol|atorvastatin|mannitol
    procedures: head CT|brain MRI|thrombectomy|swallow evaluation
    operation: 8841
  bleed:
    rate: 7
    with: [cirrhosis, reflux, fibrillation]
    risk: 0.2
    icd9: 5789|53240
    icd10: K922|K264
    names: gastrointestinal hemorrhage|GI bleed|GIB|bleeding ulcer
    symptoms: melena|hematemesis|dizziness|hematochezia|abdominal pain
    findings: a low hematocrit|a duodenal ulcer|orthostatic hypotension
    drugs: pantoprazole|octreotide|sucralfate|vitamin K
    procedures: upper endoscopy|blood transfusion|colonoscopy
    operation: 4513
  kidney_injury:
    rate: 8
    with: [kidney, heart_failure]
    risk: 0.6
    icd9: 5849|5845
    icd10: N179|N170
    names: acute kidney injury|AKI|acute renal failure|acute tubular necrosis
    symptoms: oliguria|nausea|confusion|leg swelling
    findings: an elevated creatinine|hyperkalemia|granular casts|metabolic acidosis
    drugs: normal saline|sodium bicarbonate|calcium gluconate|furosemide
    procedures: renal ultrasound|hemodialysis|urinary catheterization
    operation: 3995
    criterion: CREATININE
  urinary:
    rate: 7
    with: [dementia, diabetes]
    icd9: 5990|59010
    icd10: N390|N10
    names: urinary tract infection|UTI|pyelonephritis|cystitis
    symptoms: dysuria|flank pain|fever|urinary frequency|confusion
    findings: pyuria|bacteriuria|hematuria|leukocytosis
    drugs: ciprofloxacin|ceftriaxone|nitrofurantoin|trimethoprim
    procedures: urinalysis|urine culture|renal ultrasound
    operation: 5794
  embolism:
    rate: 4
    with: [lung_cancer, obesity]
    risk: 0.4
    icd9: 41519
    icd10: I2699
    names: pulmonary embolism|PE|pulmonary embolus|saddle embolus
    symptoms: pleuritic chest pain|shortness of breath|calf pain|hemoptysis
    findings: an elevated D-dimer|right heart strain|tachycardia|deep vein thrombosis
    drugs: heparin|enoxaparin|rivaroxaban|warfarin
    procedures: CT angiography|venous ultrasound|vena cava filter placement
    operation: 387
  pancreatitis:
    rate: 3
    with: [alcohol]
    icd9: 5770
    icd10: K8590
    names: acute pancreatitis|pancreatitis|necrotizing pancreatitis
    symptoms: epigastric pain|vomiting|nausea|back pain
    findings: an elevated lipase|a pancreatic pseudocyst|hypocalcemia
    drugs: hydromorphone|ondansetron|lactated Ringer solution
    procedures: abdominal CT|ERCP|bowel rest
    operation: 5110
  gallbladder:
    rate: 4
    with: [obesity]
    risk: -0.5
    icd9: 5750|57400
    icd10: K810|K8000
    names: cholecystitis|cholelithiasis|gallstones|biliary colic
    symptoms: abdominal pain|fever|vomiting|jaundice
    findings: gallbladder wall thickening|a positive Murphy sign|hyperbilirubinemia
    drugs: metronidazole|ceftriaxone|morphine|ondansetron
    procedures: cholecystectomy|abdominal ultrasound|ERCP
    operation: 5123
    criterion: ABDOMINAL
  obstruction:
    rate: 3
    icd9: 5609|56081
    icd10: K56609
    names: small bowel obstruction|SBO|intestinal obstruction|ileus
    symptoms: vomiting|abdominal distension|constipation|abdominal pain
    findings: dilated bowel loops|a transition point|peritoneal adhesions
    drugs: ondansetron|morphine|metoclopramide
    procedures: laparotomy|nasogastric decompression|abdominal CT|bowel resection
    operation: 5459
    criterion: ABDOMINAL
  seizure:
    rate: 4
    with: [alcohol]
    risk: -0.3
    icd9: 34590|78039
    icd10: G40909|R569
    names: seizure|epilepsy|status epilepticus|convulsions
    symptoms: loss of consciousness|confusion|tongue biting|headache
    findings: epileptiform discharges|a postictal state|lactic acidosis
    drugs: levetiracetam|Keppra|lorazepam|phenytoin
    procedures: electroencephalogram|brain MRI|lumbar puncture
    operation: 0331
  hip:
    rate: 4
    with: [dementia]
    icd9: 8208|82021
    icd10: S72001A
    names: hip fracture|femoral neck fracture|intertrochanteric fracture
    symptoms: hip pain|falls|inability to walk|groin pain
    findings: a shortened leg|osteopenia|a displaced fracture
    drugs: oxycodone|enoxaparin|acetaminophen|cholecalciferol
    procedures: hemiarthroplasty|internal fixation|physical therapy
    operation: 8152
  cellulitis:
    rate: 4
    with: [neuropathy, opioids]
    risk: -0.5
    icd9: 6826|6823
    icd10: L03115
    names: cellulitis|soft tissue infection|skin abscess
    symptoms: leg swelling|erythema|fever|leg pain
    findings: induration|purulent drainage|leukocytosis
    drugs: cefazolin|clindamycin|vancomycin|doxycycline
    procedures: incision and drainage|wound culture|venous ultrasound
    operation: 8604
